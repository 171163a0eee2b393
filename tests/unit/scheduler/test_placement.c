#include "services/scheduler/policy/placement.h"
#include "tests/unit/scheduler/samples.h"

#define HEARTBEAT "paddock.host.host-1.heartbeat"

static host_report *report_of(uint64_t memory_mib, uint32_t pooled)
{
    host_report *report = parse(&paddock__internal__v1__heartbeat__descriptor,
                                "{'address':'10.0.0.1:7000','runtime':'qemu-kvm','vcpus':4,"
                                "'templates':[{'name':'base','minDiskMib':2000},{'name':'go'}]}");
    report->memory_mib = memory_mib;
    report->pooled_count = pooled;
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
    struct demand demand = {DEFAULT_SHAPE, .runtime = "qemu-kvm", .preferred_host = "last"};
    assert_string_equal(choose(hosts, 2, demand), "last");
    demand.avoided_hosts = (char *[]){"last", "roomy"};
    demand.avoided_count = 1;
    assert_string_equal(choose(hosts, 2, demand), "roomy");
    demand.avoided_count = 2;
    assert_contains(choose(hosts, 2, demand), "unavailable NO_CAPACITY");
    demand.runtime = "firecracker";
    assert_contains(choose(hosts, 2, demand), "MEMORY_NOT_LOADABLE");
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
    report->templates[0]->name = repeated(64);
    assert_null(hear(HEARTBEAT, report));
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
    char **runtimes = placement_runtimes((struct host_list){hosts, 4}, NOW, &count, &arena);
    assert_int_equal(count, 2);
    assert_string_equal(runtimes[0], "qemu-kvm");
    assert_string_equal(runtimes[1], "firecracker");
    struct demand demand = {DEFAULT_SHAPE, .wanted_runtime = "firecracker"};
    assert_string_equal(choose(hosts, 4, demand), "a");
    demand.wanted_runtime = "qemu-emulated";
    assert_contains(choose(hosts, 4, demand), "NO_CAPACITY");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_build_goes_to_the_runtime_that_it_is_for),
        cmocka_unit_test(a_warm_host_wins_if_its_pool_could_serve),
        cmocka_unit_test(a_host_that_has_prepared_the_template_wins),
        cmocka_unit_test(a_snapshot_goes_where_it_was_if_it_can),
        cmocka_unit_test(a_refusal_names_cause_and_remedy),
        cmocka_unit_test(it_places_exactly_when_a_ready_host_has_room),
        cmocka_unit_test(a_heartbeat_is_checked),
    };
    return cmocka_run_group_tests(tests, NULL, samples_teardown);
}
