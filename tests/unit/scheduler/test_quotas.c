/* Quotas on every way to a VM, and the books of usage. */
#include "common/message/time.h"
#include "paddock/internal/v1/accounts.methods.h"
#include "paddock/internal/v1/worker.methods.h"
#include "paddock/internal/v1/workshop.methods.h"
#include "paddock/v1/quotas.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/snapshots.methods.h"
#include "paddock/v1/tenants.methods.h"
#include "services/scheduler/accounts/meter.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

#define ON "{'sandboxId':'%s'}"
#define OVER(what) "resource_exhausted QUOTA_EXCEEDED: the tenant would pass its quota of " what

static void expect(const char *text, const char *part)
{
    assert_contains(text, part);
}

static const char *create(void)
{
    return ((Paddock__V1__CreateSandboxResponse *)CALL(create_sandbox, "{}"))->sandbox->id;
}

/* The counters that decide must agree with the sandboxes that there are. */
static void expect_use(const char *json)
{
    SCRIPT(get_stored_bytes, "{'storedBytes':[0]}");
    const Paddock__V1__GetQuotaResponse *found = CALL(get_quota, "{}");
    assert_string_equal(plane_json(found->use), json);
    assert_int_equal(plane_number("SELECT count(*) FROM quotas own, quota_use(tenant_id) truth "
                                  "WHERE (own.sandboxes, own.vcpus, own.memory_mib) <> "
                                  "(truth.sandboxes, truth.vcpus, truth.memory_mib)"),
                     0);
}

static void sandboxes_count_until_they_are_deleted(void **state)
{
    (void)state;
    const char *first = create();
    CALL(update_quota, "{'quota':{'sandboxes':3}}");
    expect(REFUSAL(fork_sandbox, "{'sandboxId':'%s','count':3}", first), OVER("3 sandboxes"));
    expect_use("{'sandboxes':'1','vcpus':'1','memoryMib':'512'}");
    CALL(fork_sandbox, "{'sandboxId':'%s','count':2}", first);
    CALL(pause_sandbox, ON, first);
    expect(REFUSAL(create_sandbox, "{'idempotencyKey':'k'}"), OVER("3 sandboxes"));
    assert_int_equal(plane_count(&pd_method_start_sandbox), 3);
    expect_use("{'sandboxes':'3','vcpus':'2','memoryMib':'1024'}");

    plane_tenant = "u";
    create();
    plane_tenant = "t";
    CALL(delete_sandbox, ON, first);
    SCRIPT(start_sandbox, "9 START_FAILED no", "{}");
    expect(REFUSAL(create_sandbox, "{}"), "START_FAILED");
    CALL(create_sandbox, "{'idempotencyKey':'k'}");
    CALL(create_sandbox, "{'idempotencyKey':'k'}");
    expect_use("{'sandboxes':'3','vcpus':'3','memoryMib':'1536'}");
}

static void every_start_of_a_vm_is_counted(void **state)
{
    (void)state;
    CALL(update_quota, "{'quota':{'vcpus':1}}");
    const char *paused = create();
    CALL(create_snapshot, "{'sandboxId':'%s','name':'kept'}", paused);
    CALL(pause_sandbox, ON, paused);
    const char *running = create();
    expect(REFUSAL(resume_sandbox, ON, paused), OVER("1 vCPUs"));
    expect(REFUSAL(connect_sandbox, "{'sandboxId':'%s','resume':true}", paused), OVER("1 vCPUs"));
    expect(REFUSAL(fork_sandbox, ON, paused), OVER("1 vCPUs"));
    expect(REFUSAL(rollback_sandbox, "{'sandboxId':'%s','point':{'snapshot':'kept'}}", paused),
           OVER("1 vCPUs"));
    expect(REFUSAL(create_sandbox, "{'template':'kept'}"), OVER("1 vCPUs"));
    expect(REFUSAL(create_build_sandbox, "{'tenantId':'t','stockTemplate':'base','timeout':'9s'}"),
           OVER("1 vCPUs"));

    CALL(delete_sandbox, ON, running);
    CALL(update_quota, "{'quota':{'memoryMib':600}}");
    expect(REFUSAL(resume_sandbox, "{'sandboxId':'%s','diskOnly':true,'memoryMib':601}", paused),
           OVER("600 MiB of memory"));
    CALL(resume_sandbox, "{'sandboxId':'%s','diskOnly':true,'memoryMib':600}", paused);
    expect_use("{'sandboxes':'1','vcpus':'1','memoryMib':'600'}");
}

static void a_lowered_quota_takes_nothing_away(void **state)
{
    (void)state;
    const char *id = create();
    CALL(create_snapshot, "{'sandboxId':'%s','name':'kept'}", id);
    CALL(update_quota, "{'quota':{'sandboxes':0,'vcpus':0,'memoryMib':0}}");
    CALL(rollback_sandbox, "{'sandboxId':'%s','point':{'snapshot':'kept'}}", id);
    expect_use("{'sandboxes':'1','vcpus':'1','memoryMib':'512'}");
    SCRIPT(start_sandbox, "9 START_FAILED no");
    expect(REFUSAL(rollback_sandbox, "{'sandboxId':'%s','point':{'snapshot':'kept'}}", id),
           "START_FAILED");
    expect_use("{'sandboxes':'1'}");
    CALL(delete_sandbox, ON, id);
    expect_use("{}");
}

static void an_update_changes_what_it_names_and_reaches_the_store(void **state)
{
    (void)state;
    CALL(update_quota, "{'quota':{'vcpus':4,'callsPerSecond':7}}");
    assert_int_equal(plane_count(&pd_method_set_storage_quota), 0);
    SCRIPT(set_storage_quota, "14 - down", "{}");
    expect(REFUSAL(update_quota, "{'quota':{'storedBytes':9},'lift':['vcpus']}"),
           "unavailable : the quota is saved");
    for (int round = 0; round < 2; round++)
        assert_int_equal(meter_deliver_quotas(&scheduler, NULL, NULL), 0);
    assert_int_equal(plane_count(&pd_method_set_storage_quota), 2);
    expect(plane_json(plane_last(&pd_method_set_storage_quota)), "'t','storedBytes':'9'");
    assert_string_equal(plane_json(CALL(update_quota, "{}")),
                        "{'quota':{'storedBytes':'9','callsPerSecond':'7'},'tenantId':'t'}");

    expect(REFUSAL(update_quota, "{'lift':['cpus']}"), "'cpus' is not one of");
    expect(REFUSAL(update_quota, "{'quota':{'vcpus':1},'lift':['vcpus']}"), "both set and lifted");
    expect(REFUSAL(update_quota, "{'quota':{'callsPerSecond':0}}"), "from 1 to");
    expect(REFUSAL(update_quota, "{'quota':{'vcpus':'18446744073709551615'}}"), "too large");
}

static void change(const char *tenant, const char *time, int sandboxes, int stored_mib)
{
    pd_error err;
    assert_ok(pd_db_run(scheduler.db,
                        PD_SQL("INSERT INTO usage_changes VALUES ($1, $2::timestamptz, $3, 2 * $3, "
                               "100 * $3, $4 << 20)",
                               pd_db_text(tenant), pd_db_text(time), pd_db_int(sandboxes),
                               pd_db_int(stored_mib)),
                        NULL, NULL, &err),
              &err);
}

/* "tenant day hour-hour vCPU-seconds/storage" for each row, one page each. */
static const char *usage(const char *fields)
{
    pd_autobuffer pd_buffer text = {0};
    const char *token = "";
    do {
        const Paddock__V1__ListUsageResponse *page =
            CALL(list_usage, "{%s,'pageSize':1,'pageToken':'%s'}", fields, token);
        for (Paddock__V1__Usage **row = page->usage; row && row < page->usage + page->n_usage;
             row++)
            pd_buffer_printf(
                &text, "%s %d+%d %.0f/%.0f; ", (*row)->tenant_name,
                (int)((*row)->start_time->seconds / 3600 % 24),
                (int)(((*row)->end_time->seconds - (*row)->start_time->seconds) / 3600),
                (*row)->vcpu_seconds, (*row)->storage_mib_seconds);
        token = page->next_page_token;
    } while (*token);
    return pd_arena_strdup(&arena, pd_buffer_text(&text));
}

#define RANGE "'startTime':'2020-01-31T22:10:00Z','endTime':'2020-02-01T05:00:00Z'"

static void usage_is_split_by_period_and_a_late_change_is_made_good(void **state)
{
    (void)state;
    SCRIPT(get_stored_bytes, "{'storedBytes':[0,0]}");
    SCRIPT(get_egress_totals, "{'sentBytes':[0,0],'receivedBytes':[0,0]}");
    change("t", "2020-01-31 23:59:00Z", 1, 0);
    change("u", "2020-02-01 00:30:00Z", 0, 3);
    change("u", "2020-02-01 00:30:10Z", 0, -3);
    plane_number("SELECT 0::bigint FROM book_usage(NULL, '2020-02-01 01:30:00Z')");
    change("t", "2020-02-01 01:00:30Z", -1, 0);
    plane_number("SELECT 0::bigint FROM book_usage('t', '2020-02-01 01:31:00Z')");
    assert_int_equal(plane_number("SELECT count(*) FROM usage_changes"), 0);

    assert_string_equal(usage(RANGE ",'allTenants':true,'period':'USAGE_PERIOD_HOUR'"),
                        "t 23+1 120/0; t 0+1 7200/0; u 0+1 0/30; t 1+1 60/0; ");
    assert_string_equal(usage(RANGE ",'allTenants':true,'period':'USAGE_PERIOD_MONTH'"),
                        "t 22+2 120/0; t 0+5 7260/0; u 0+5 0/30; ");
    assert_string_equal(usage(RANGE ",'allTenants':true"), "t 22+7 7380/0; u 22+7 0/30; ");
    assert_string_equal(usage("'allTenants':true"), "");
    expect(REFUSAL(list_usage, "{'allTenants':true,'endTime':'2020-01-01T00:00:00Z'}"),
           "starts after its end");
}

static void a_reading_is_booked_once_and_a_deleted_tenant_stops_counting(void **state)
{
    (void)state;
    plane_tenant = "u";
    create();
    plane_tenant = "t";
    SCRIPT(get_stored_bytes, "{'storedBytes':[0,5]}");
    SCRIPT(get_egress_totals, "{'sentBytes':[0,70],'receivedBytes':[0,9]}",
           "{'sentBytes':[0,60],'receivedBytes':[0,9]}",
           "{'sentBytes':[0,100],'receivedBytes':[0,9]}");
    for (int round = 0; round < 2; round++)
        assert_int_equal(meter_read(&scheduler, NULL, NULL), 0);
    assert_int_equal(plane_number("SELECT count(*) FROM usage_changes WHERE tenant_id = 'u' AND "
                                  "(sandboxes, vcpus, memory_mib, stored_bytes) = (1, 1, 512, 5)"),
                     1);
    CALL(delete_tenant, "{'tenant':'u'}");
    const Paddock__V1__ListUsageResponse *found =
        CALL(list_usage, "{'allTenants':true,'startTime':'2020-01-01T00:00:00Z'}");
    assert_int_equal(found->n_usage, 1);
    expect(plane_json(found), "'egressSentBytes':'100','egressReceivedBytes':'9'");
    assert_int_equal(plane_number("SELECT count(*) FROM usage_changes"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        plane_test(sandboxes_count_until_they_are_deleted),
        plane_test(every_start_of_a_vm_is_counted),
        plane_test(a_lowered_quota_takes_nothing_away),
        plane_test(an_update_changes_what_it_names_and_reaches_the_store),
        plane_test(usage_is_split_by_period_and_a_late_change_is_made_good),
        plane_test(a_reading_is_booked_once_and_a_deleted_tenant_stops_counting),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
