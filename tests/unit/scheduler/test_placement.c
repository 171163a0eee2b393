#include "common/platform/labels.h"
#include "services/scheduler/policy/pace.h"
#include "services/scheduler/policy/placement.h"
#include "tests/unit/scheduler/samples.h"

#define HEARTBEAT "paddock.host.host-1.heartbeat"

static host_report *report_of(uint64_t memory_mib, uint32_t pooled)
{
    host_report *report = parse(&paddock__internal__v1__heartbeat__descriptor,
                                "{'address':'10.0.0.1:7000','runtime':'qemu-kvm','vcpus':4,"
                                "'templates':[{'name':'base','minDiskMib':2000},{'name':'go'}]}");
    report->memory_mib = memory_mib;
    report->pools = pd_arena_alloc(&arena, sizeof *report->pools);
    report->pools[report->n_pools++] =
        parse(&paddock__internal__v1__heartbeat__pool__descriptor,
              "{'template':'base','shape':{'vcpus':1,'memoryMib':512,'diskMib':10240}}");
    report->pools[0]->count = pooled;
    return report;
}

static struct host host_of(const char *id, uint64_t memory_mib, uint64_t used_mib, uint32_t pooled)
{
    return (struct host){id, report_of(memory_mib, pooled), NOW, used_mib};
}

static const char *choose(struct host *hosts, size_t count, struct demand demand)
{
    pd_error err;
    const struct host *host =
        placement_choose((struct host_list){hosts, count}, &demand, NOW, &err);
    return host ? host->id
                : pd_arena_format(&arena, "%s %s: %s", pd_code_name(err.code), err.reason,
                                  err.message);
}

static void a_warm_host_wins_if_its_pool_could_serve(void **state)
{
    (void)state;
    struct host hosts[] = {host_of("roomy", 8192, 0, 0), host_of("warm", 8192, 4096, 1),
                           host_of("full", 8192, 8000, 5)};
    struct demand demand = {DEFAULT_SHAPE, DEFAULT_TEMPLATE};
    assert_string_equal(choose(hosts, 3, demand), "warm");
    assert_string_equal(
        choose(hosts, 3, (struct demand){DEFAULT_SHAPE, DEFAULT_TEMPLATE, .skip_pool = true}),
        "roomy");
    demand.shape.vcpus = 2;
    assert_string_equal(choose(hosts, 3, demand), "roomy");
    hosts[0].heartbeat_time = NOW - HOST_READY_WINDOW;
    assert_string_equal(choose(hosts, 3, demand), "warm");
}

static void a_host_that_has_prepared_the_template_wins(void **state)
{
    (void)state;
    struct host hosts[] = {host_of("roomy", 8192, 0, 1), host_of("prepared", 8192, 4096, 0)};
    const struct demand demand = {DEFAULT_SHAPE, "go"};
    assert_string_equal(choose(hosts, 2, demand), "roomy");
    hosts[0].report->templates[1]->unprepared = true;
    assert_string_equal(choose(hosts, 2, demand), "prepared");
    assert_string_equal(choose(hosts, 1, demand), "roomy");
}

static void a_snapshot_goes_where_it_was_if_it_can(void **state)
{
    (void)state;
    struct host hosts[] = {host_of("roomy", 8192, 0, 1), host_of("last", 8192, 4096, 0)};
    struct demand demand = {DEFAULT_SHAPE, .runtime = "qemu-kvm", .holders = (char *[]){"last"},
                            .holder_count = 1};
    assert_string_equal(choose(hosts, 2, demand), "last");
    demand.avoided_hosts = (char *[]){"last", "roomy"};
    demand.avoided_count = 1;
    assert_string_equal(choose(hosts, 2, demand), "roomy");
    demand.avoided_count = 2;
    assert_contains(choose(hosts, 2, demand), "unavailable NO_CAPACITY");
    demand.runtime = "firecracker";
    assert_contains(choose(hosts, 2, demand), "MEMORY_NOT_LOADABLE");
}

static host_report *report_in(struct host *host)
{
    return (host_report *)host->report;
}

static void a_warm_host_loses_once_it_is_much_fuller_or_its_vms_are_spoken_for(void **state)
{
    (void)state;
    struct host hosts[] = {host_of("roomy", 8192, 0, 0), host_of("warm", 8192, 1024, 2)};
    const struct demand plain = {DEFAULT_SHAPE, DEFAULT_TEMPLATE};
    for (int i = 0; i < 2; i++) {
        assert_string_equal(choose(hosts, 2, plain), "warm");
        placement_count(&hosts[1], &plain);
    }
    assert_string_equal(choose(hosts, 2, plain), "roomy");

    const struct demand cached = {DEFAULT_SHAPE, .holders = (char *[]){"gone", "warm"},
                                  .holder_count = 2};
    assert_string_equal(choose(hosts, 2, cached), "warm");
    hosts[1].memory_used_mib = 4608;
    assert_string_equal(choose(hosts, 2, cached), "roomy");
}

static void hosts_of_different_sizes_fill_in_step(void **state)
{
    (void)state;
    struct host hosts[] = {host_of("small", 8192, 0, 0), host_of("large", 32768, 0, 0)};
    const struct demand plain = {DEFAULT_SHAPE, DEFAULT_TEMPLATE};
    for (int i = 0; i < 40; i++)
        placement_count(placement_choose((struct host_list){hosts, 2}, &plain, NOW, NULL), &plain);
    assert_int_equal(hosts[0].sandbox_count, 8);
    assert_int_equal(hosts[1].sandbox_count, 32);
}

static void overcommit_adds_room_but_no_larger_shape(void **state)
{
    (void)state;
    struct host host = host_of("h", 4096, 2048, 0);
    report_in(&host)->sandbox_memory_mib = 2048;
    struct demand demand = {{2, 2048, 10240}, DEFAULT_TEMPLATE};
    assert_string_equal(choose(&host, 1, demand), "h");
    report_in(&host)->total_vcpus = 8;
    host.vcpus_used = 7;
    assert_contains(choose(&host, 1, demand),
                    "resource_exhausted NO_CAPACITY: no host has 2 vCPUs free, the most being 1");
    demand.shape.memory_mib++;
    assert_contains(choose(&host, 1, demand), "ask for at most 2048");
}

static pd_platform *platform_of(const char *version, const char *features)
{
    return parse(&paddock__internal__v1__platform__descriptor,
                 pd_arena_format(&arena,
                                 "{'runtime':'qemu-kvm','vmmVersion':'%s','cpuFeatures':[%s]}",
                                 version, features));
}

static void add_platform(struct host *host, const char *version, const char *features)
{
    host_report *report = report_in(host);
    if (!report->platforms)
        report->platforms = pd_arena_array(&arena, MAX_HOST_PLATFORMS, sizeof *report->platforms);
    report->platforms[report->n_platforms++] = platform_of(version, features);
}

static void memory_goes_only_where_it_loads(void **state)
{
    (void)state;
    struct host hosts[] = {host_of("old-cpu", 8192, 0, 0), host_of("new-vmm", 8192, 0, 0),
                           host_of("both-vmms", 8192, 7000, 0)};
    add_platform(&hosts[0], "7.2.0", "'sse2'");
    add_platform(&hosts[1], "8.0.0", "'sse2','avx2'");
    add_platform(&hosts[2], "8.0.0", "'sse2','avx2'");
    add_platform(&hosts[2], "7.2.9", "'sse2','avx2'");
    struct demand demand = {DEFAULT_SHAPE, .platform = platform_of("7.2.0", "'avx2'"),
                            .holders = (char *[]){"old-cpu"}, .holder_count = 1};
    assert_string_equal(choose(hosts, 3, demand), "both-vmms");
    assert_contains(choose(hosts, 2, demand), "MEMORY_NOT_LOADABLE: no host suits it, as old-cpu "
                                              "shows: the snapshot's memory needs a CPU with avx2");
    hosts[2].memory_used_mib = 8000;
    assert_contains(choose(hosts, 3, demand), "resource_exhausted NO_CAPACITY");
}

static struct demand requiring(const char *json)
{
    return (struct demand){DEFAULT_SHAPE, DEFAULT_TEMPLATE,
                           .requirements = parse(&paddock__v1__placement__descriptor, json)};
}

static void every_requirement_must_be_met(void **state)
{
    (void)state;
    struct host hosts[] = {host_of("plain", 8192, 0, 1), host_of("a", 8192, 1024, 0),
                           host_of("a-ssd", 8192, 7000, 0)};
    pd_host_labels_put(&report_in(&hosts[1])->base, "zone=a", &arena);
    pd_host_labels_put(&report_in(&hosts[2])->base, "zone=a, disk=ssd", &arena);
    add_platform(&hosts[1], "7.2.0", "'sse2','avx2'");
    report_in(&hosts[2])->runtime = "firecracker";
    static const char *const cases[][2] = {
        {"{}", "plain"},
        {"{'hostLabels':{'zone':'a'}}", "a"},
        {"{'hostLabels':{'zone':'a','disk':'ssd'}}", "a-ssd"},
        {"{'runtime':'firecracker'}", "a-ssd"},
        {"{'cpuFeatures':['avx2','sse2']}", "a"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_string_equal(choose(hosts, 3, requiring(cases[i][0])), cases[i][1]);
    assert_contains(
        choose(hosts, 3, requiring("{'hostLabels':{'disk':'ssd'},'cpuFeatures':['avx2']}")),
        "NO_MATCHING_HOST: no host has the label disk=ssd, the CPU feature avx2,");
    assert_contains(choose(hosts, 3, requiring("{'hostLabels':{'zone':'b'}}")), "NO_MATCHING_HOST");
    hosts[2].memory_used_mib = 8000;
    assert_contains(choose(hosts, 3, requiring("{'runtime':'firecracker'}")), "NO_CAPACITY");
}

static void a_refusal_names_cause_and_remedy(void **state)
{
    (void)state;
    struct host hosts[] = {host_of("a", 1024, 900, 0), host_of("b", 2048, 1800, 0)};
    const struct demand plain = {DEFAULT_SHAPE, DEFAULT_TEMPLATE};
    assert_contains(choose(hosts, 0, plain), "unavailable NO_CAPACITY");
    assert_contains(choose(hosts, 2, plain),
                    "resource_exhausted NO_CAPACITY: no host has 512 MiB of memory free, the most "
                    "being 248");

    struct demand demand = plain;
    demand.template = "bsae";
    assert_string_equal(choose(hosts, 2, demand),
                        "not_found TEMPLATE_NOT_FOUND: template 'bsae' was not found; the hosts "
                        "have: base, go");
    demand = plain;
    demand.shape.memory_mib = 2049;
    assert_contains(choose(hosts, 2, demand),
                    "SHAPE_TOO_LARGE: no host has 2049 MiB of memory; ask for at most 2048");
    demand.shape.vcpus = 5;
    assert_contains(choose(hosts, 2, demand), "no host has 5 vCPUs; ask for at most 4");
    demand.shape.disk_mib = 1999;
    assert_contains(choose(hosts, 2, demand), "ask for at least 2000");

    hosts[0].heartbeat_time = hosts[1].heartbeat_time = NOW - HOST_READY_WINDOW;
    assert_contains(choose(hosts, 2, plain), "unavailable NO_CAPACITY");
}

static void it_places_exactly_when_a_ready_host_has_room(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < 500; round++) {
        struct host hosts[3];
        struct demand demand = {DEFAULT_SHAPE, DEFAULT_TEMPLATE};
        demand.shape.memory_mib = 256 << next_random(&seed) % 3;
        bool fits[PD_COUNT(hosts)];
        for (size_t i = 0; i < PD_COUNT(hosts); i++) {
            uint64_t memory = next_random(&seed) % 8 * 256, used = next_random(&seed) % 5 * 256;
            bool ready = next_random(&seed) % 4;
            hosts[i] = host_of("h", memory, used, next_random(&seed) % 2);
            hosts[i].heartbeat_time = ready ? NOW : 1;
            fits[i] = ready && used + demand.shape.memory_mib <= memory;
        }
        const struct host *chosen =
            placement_choose((struct host_list){hosts, 3}, &demand, NOW, NULL);
        assert_true(chosen ? fits[chosen - hosts] : !(fits[0] || fits[1] || fits[2]));
    }
}

/* The host's id, or NULL if the heartbeat is refused. */
static const char *hear(const char *subject, const host_report *report)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(&report->base, &bytes);
    const char *id;
    host_report *parsed;
    return host_parse_heartbeat(subject, bytes.data, bytes.length, &id, &parsed, &arena, NULL) == 0
               ? id
               : NULL;
}

static void a_heartbeat_is_checked(void **state)
{
    (void)state;
    host_report *report = report_of(1024, 0);
    assert_string_equal(hear(HEARTBEAT, report), "host-1");
    assert_null(hear("paddock.host.host-1.host-2.heartbeat", report));
    assert_null(hear("paddock.host.Host_1.heartbeat", report));
    assert_null(hear("paddock.host.host-1", report));
    assert_null(hear(HEARTBEAT, report_of(UINT64_MAX, 0)));

    static const char *const bad[] = {"", "host", ":80", "host:99999", "unix:/run/a:1", "a b:1"};
    for (size_t i = 0; i < PD_COUNT(bad); i++) {
        report->address = (char *)bad[i];
        assert_null(hear(HEARTBEAT, report));
    }
    report->address = "[::1]:7000";
    assert_non_null(hear(HEARTBEAT, report));
    pd_message_put(&report->base, "labels", "zone", "a b", &arena);
    assert_null(hear(HEARTBEAT, report));
    report->n_labels = 0;
    report->templates[0]->name = repeated(64);
    assert_null(hear(HEARTBEAT, report));
}

/* Empty words make the most JSON values from the fewest bytes. */
static void whatever_heartbeat_is_taken_can_be_read_back(void **state)
{
    (void)state;
    host_report *report = report_of(1024, 0);
    Paddock__Internal__V1__TemplateRecord record = PADDOCK__INTERNAL__V1__TEMPLATE_RECORD__INIT;
    report->templates[0]->record = &record;
    record.n_start_argv = MAX_HOST_DESCRIPTION / 2;
    record.start_argv = pd_arena_array(&arena, record.n_start_argv, sizeof(char *));
    for (size_t i = 0; i < record.n_start_argv; i++)
        record.start_argv[i] = "";
    assert_null(hear(HEARTBEAT, report));

    record.n_start_argv -= 200;
    assert_non_null(hear(HEARTBEAT, report));
    pd_autobuffer pd_buffer json = {0};
    pd_json_encode(&report->base, 0, &json);
    assert_non_null(parse(report->base.descriptor, pd_buffer_text(&json)));
}

static void a_build_goes_to_the_runtime_that_it_is_for(void **state)
{
    (void)state;
    struct host hosts[] = {host_of("a", 4096, 0, 0), host_of("b", 8192, 0, 0),
                           host_of("c", 8192, 1, 0), host_of("away", 9999, 0, 0)};
    ((host_report *)hosts[0].report)->runtime = "firecracker";
    ((host_report *)hosts[3].report)->runtime = "qemu-emulated";
    hosts[3].heartbeat_time = NOW - HOST_READY_WINDOW;
    size_t count;
    char **runtimes = placement_runtimes((struct host_list){hosts, 4}, NULL, NOW, &count, &arena);
    assert_int_equal(count, 2);
    assert_string_equal(runtimes[0], "qemu-kvm");
    assert_string_equal(runtimes[1], "firecracker");
    struct demand demand = {DEFAULT_SHAPE, .wanted_runtime = "firecracker"};
    assert_string_equal(choose(hosts, 4, demand), "a");
    demand.wanted_runtime = "qemu-emulated";
    assert_contains(choose(hosts, 4, demand), "NO_CAPACITY");
}

static void only_a_calm_host_of_a_large_fleet_rests(void **state)
{
    (void)state;
    host_report *report = parse(&paddock__internal__v1__heartbeat__descriptor,
                                "{'sandboxes':[{'state':'SANDBOX_STATE_RUNNING'},{}]}");
    assert_int_equal(pace_rest_ms(report, 5, UINT8_MAX), 2);
    assert_int_equal(pace_rest_ms(report, 25000, UINT8_MAX), 10000);
    assert_int_equal(pace_rest_ms(report, 25000, 0), 5000);
    assert_int_equal(pace_rest_ms(report, 999999, UINT8_MAX), PACE_MAX_REST_MS);
    assert_false(pace_is_urgent(report));
    report->sandboxes[1]->held = true;
    assert_true(pace_is_urgent(report));
    report->sandboxes[1]->held = false;
    report->sandboxes[1]->state = SANDBOX_FAILED;
    assert_true(pace_is_urgent(report));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_build_goes_to_the_runtime_that_it_is_for),
        cmocka_unit_test(a_warm_host_wins_if_its_pool_could_serve),
        cmocka_unit_test(a_host_that_has_prepared_the_template_wins),
        cmocka_unit_test(a_snapshot_goes_where_it_was_if_it_can),
        cmocka_unit_test(a_warm_host_loses_once_it_is_much_fuller_or_its_vms_are_spoken_for),
        cmocka_unit_test(hosts_of_different_sizes_fill_in_step),
        cmocka_unit_test(overcommit_adds_room_but_no_larger_shape),
        cmocka_unit_test(memory_goes_only_where_it_loads),
        cmocka_unit_test(every_requirement_must_be_met),
        cmocka_unit_test(a_refusal_names_cause_and_remedy),
        cmocka_unit_test(it_places_exactly_when_a_ready_host_has_room),
        cmocka_unit_test(a_heartbeat_is_checked),
        cmocka_unit_test(whatever_heartbeat_is_taken_can_be_read_back),
        cmocka_unit_test(only_a_calm_host_of_a_large_fleet_rests),
    };
    return cmocka_run_group_tests(tests, NULL, samples_teardown);
}
