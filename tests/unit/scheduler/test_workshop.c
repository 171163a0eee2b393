/* What the template-builder may do for a tenant, and that users see none of it. */
#include "common/base/clock.h"
#include "common/token/snapshot_grant.h"
#include "paddock/internal/v1/builder.methods.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/worker.methods.h"
#include "paddock/internal/v1/workshop.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/snapshots.methods.h"
#include "services/scheduler/store/purge.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

#define ON_BASE "'tenantId':'t','stockTemplate':'base','timeout':'60s'"
#define SANDBOX "{'tenantId':'%s','sandboxId':'%s'}"
#define RENEWAL "{'tenantId':'%s','sandboxId':'%s','timeout':'3600s'}"
#define GRANT "{'tenantId':'%s','snapshotId':'%s','write':%s}"

static const char *build_sandbox(void)
{
    const Paddock__Internal__V1__CreateBuildSandboxResponse *made =
        CALL(create_build_sandbox, "{" ON_BASE ",'defaults':{'user':'root'}}");
    assert_string_equal(made->route->host_id, "one");
    return made->sandbox->id;
}

static const char *build_snapshot(const char *sandbox_id)
{
    const Paddock__Internal__V1__CreateBuildSnapshotResponse *made =
        CALL(create_build_snapshot, SANDBOX, "t", sandbox_id);
    assert_string_equal(made->snapshot->runtime, "qemu-kvm");
    return made->snapshot->id;
}

static void users_see_nothing_of_a_build(void **state)
{
    (void)state;
    const char *id = build_sandbox();
    const char *snapshot = build_snapshot(id);
    assert_string_equal(plane_json(CALL(list_sandboxes, "{}")), "{}");
    assert_string_equal(plane_json(CALL(list_snapshots, "{}")), "{}");
    const pd_method *const on_sandbox[] = {
        &pd_method_get_sandbox,       &pd_method_connect_sandbox, &pd_method_set_sandbox_timeout,
        &pd_method_pause_sandbox,     &pd_method_resume_sandbox,  &pd_method_fork_sandbox,
        &pd_method_rollback_sandbox,  &pd_method_delete_sandbox,  &pd_method_create_snapshot,
        &pd_method_set_port_settings, &pd_method_list_snapshots,  &pd_method_resolve_sandbox,
        &pd_method_wake_sandbox};
    for (size_t i = 0; i < PD_COUNT(on_sandbox); i++)
        assert_contains(plane_refusal(on_sandbox[i], "{'sandboxId':'%s'}", id),
                        "SANDBOX_NOT_FOUND");
    assert_contains(REFUSAL(get_snapshot, "{'snapshot':'%s'}", snapshot), "SNAPSHOT_NOT_FOUND");
    assert_contains(REFUSAL(delete_snapshot, "{'snapshot':'%s'}", snapshot), "SNAPSHOT_NOT_FOUND");
    SCRIPT(resolve_source, "5 TEMPLATE_NOT_FOUND unknown");
    assert_contains(REFUSAL(create_sandbox, "{'template':'%s'}", snapshot), "TEMPLATE_NOT_FOUND");
    CALL(delete_build_sandbox, SANDBOX, "t", id);
    assert_int_equal(plane_number("SELECT count(*) FROM outbox"), 0);
}

static void the_builder_reaches_nothing_of_a_user_or_of_another_tenant(void **state)
{
    (void)state;
    const char *users =
        ((Paddock__V1__CreateSandboxResponse *)CALL(create_sandbox, "{}"))->sandbox->id;
    const Paddock__V1__CreateSnapshotResponse *taken =
        CALL(create_snapshot, "{'sandboxId':'%s'}", users);
    const char *own = build_sandbox();
    const char *const others[][3] = {{"t", users, taken->snapshot->id},
                                     {"u", own, build_snapshot(own)}};
    for (size_t i = 0; i < PD_COUNT(others); i++) {
        const char *tenant = others[i][0], *id = others[i][1], *snapshot = others[i][2];
        assert_contains(REFUSAL(renew_build_sandbox, RENEWAL, tenant, id), "SANDBOX_NOT_FOUND");
        assert_contains(REFUSAL(create_build_snapshot, SANDBOX, tenant, id), "SANDBOX_NOT_FOUND");
        assert_contains(REFUSAL(grant_build_snapshot, GRANT, tenant, snapshot, "false"),
                        "SNAPSHOT_NOT_FOUND");
        assert_contains(REFUSAL(create_build_sandbox,
                                "{'tenantId':'%s','snapshotId':'%s','timeout':'1s'}", tenant,
                                snapshot),
                        "SNAPSHOT_NOT_FOUND");
        CALL(delete_build_sandbox, SANDBOX, tenant, id);
        CALL(release_build_snapshots, "{'tenantId':'%s','snapshotIds':['%s']}", tenant, snapshot);
    }
    assert_int_equal(plane_number("SELECT count(*) FROM sandboxes WHERE state = 'running'"), 2);
    assert_int_equal(plane_number("SELECT count(*) FROM snapshots WHERE state = 'ready'"), 2);
}

static void a_build_sandbox_expires_and_its_snapshots_stay(void **state)
{
    (void)state;
    static const char expiring_soon[] = "SELECT count(*) FROM sandboxes WHERE deletes_on_timeout "
                                        "AND expire_time < now() + interval '10 minutes'";
    assert_contains(REFUSAL(create_build_sandbox, "{'tenantId':'t','stockTemplate':'base'}"),
                    "needs a timeout");
    plane_number("UPDATE tenants SET purge_on_delete = true");
    const char *id = build_sandbox();
    assert_contains(plane_json(plane_last(&pd_method_start_sandbox)), "'defaults':{'user':'root'}");
    assert_int_equal(plane_number(expiring_soon), 1);
    CALL(renew_build_sandbox, RENEWAL, "t", id);
    assert_int_equal(plane_number(expiring_soon), 0);

    const char *snapshot = build_snapshot(id);
    CALL(delete_build_sandbox, SANDBOX, "t", id);
    CALL(delete_build_sandbox, SANDBOX, "t", id);
    assert_int_equal(plane_count(&pd_method_stop_sandbox), 1);
    SCRIPT(resolve_source,
           pd_arena_format(&arena, "{'snapshotId':'%s','template':'web','buildId':'b'}", snapshot));
    const Paddock__V1__CreateSandboxResponse *made = CALL(create_sandbox, "{'template':'web:v2'}");
    assert_string_equal(made->sandbox->template_, "web");
    assert_string_equal(made->sandbox->build_id, "b");
    const Paddock__Internal__V1__StartSandboxRequest *start = plane_last(&pd_method_start_sandbox);
    assert_string_equal(start->snapshot_id, snapshot);
    assert_false(start->disk_only);
}

static void an_upload_is_written_once_and_then_only_read(void **state)
{
    (void)state;
    const Paddock__Internal__V1__BeginDiskUploadResponse *begun =
        CALL(begin_disk_upload, "{'tenantId':'t','diskMib':100}");
    const char *id = begun->snapshot_id;
    pd_snapshot_grant grant;
    assert_int_equal(
        pd_snapshot_grant_verify(grant_key, begun->grant, pd_wall_ms(), &grant, &arena, NULL), 0);
    assert_true(grant.write);
    assert_string_equal(grant.host_id, PD_GRANT_HOLDER_BUILDER);
    assert_contains(REFUSAL(grant_snapshot, "{'snapshotId':'%s','write':true}", id), "NOT_FOUND");
    assert_contains(REFUSAL(finish_disk_upload, "{'tenantId':'u','snapshotId':'%s'}", id),
                    "SNAPSHOT_NOT_FOUND");
    CALL(grant_build_snapshot, GRANT, "t", id, "true");
    for (int i = 0; i < 2; i++)
        assert_contains(plane_json(CALL(finish_disk_upload,
                                        "{'tenantId':'t','snapshotId':'%s','storedBytes':7}", id)),
                        "'storedBytes':'7'");
    CALL(grant_build_snapshot, GRANT, "t", id, "false");
    assert_contains(REFUSAL(grant_build_snapshot, GRANT, "t", id, "true"), "SNAPSHOT_NOT_FOUND");
    assert_contains(
        REFUSAL(create_build_sandbox,
                "{'tenantId':'t','snapshotId':'%s','timeout':'1s','shape':{'diskMib':99}}", id),
        "at least 100 MiB");
}

static void what_a_crash_leaves_behind_can_be_found_or_expires(void **state)
{
    (void)state;
    const char *finished = plane_upload("u");
    CALL(begin_disk_upload, "{'tenantId':'t','diskMib':1}");
    const Paddock__Internal__V1__ListBuildSnapshotsResponse *all = CALL(list_build_snapshots, "{}");
    assert_int_equal(all->n_snapshots, 1);
    assert_string_equal(all->snapshots[0]->id, finished);
    assert_string_equal(plane_json(CALL(list_build_snapshots, "{'afterId':'%s'}", finished)), "{}");
    assert_string_equal(plane_json(CALL(list_build_snapshots, "{'minAge':'3600s'}")), "{}");

    static const char hidden[] = "SELECT count(*) FROM snapshots WHERE state = 'hidden'";
    assert_int_equal(purge_old_rows(scheduler.db, pd_wall_us() + 23 * US_PER_HOUR, NULL), 0);
    assert_int_equal(plane_number(hidden), 0);
    assert_int_equal(purge_old_rows(scheduler.db, pd_wall_us() + 25 * US_PER_HOUR, NULL), 0);
    assert_int_equal(plane_number(hidden), 1);
}

static void the_builder_learns_of_hosts_names_and_deleted_tenants(void **state)
{
    (void)state;
    const Paddock__V1__CreateSandboxResponse *made = CALL(create_sandbox, "{}");
    CALL(create_snapshot, "{'sandboxId':'%s','name':'web'}", made->sandbox->id);
    assert_contains(plane_json(CALL(describe_workshop, "{'tenantId':'t','name':'web'}")),
                    "'stockTemplates':['base','go'],'stockRecords':[{'digest':'d','user':'user'},"
                    "{}],'isSnapshot':true,'runtimes':['qemu-kvm']");
    assert_null(
        strstr(plane_json(CALL(describe_workshop, "{'tenantId':'u','name':'web'}")), "isSn"));
    assert_contains(REFUSAL(describe_workshop, "{'tenantId':'gone'}"), "not_found");
    assert_contains(REFUSAL(begin_disk_upload, "{'tenantId':'gone','diskMib':1}"), "not_found");
    assert_contains(REFUSAL(create_build_sandbox, "{'tenantId':'gone'}"), "not_found");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        plane_test(users_see_nothing_of_a_build),
        plane_test(the_builder_reaches_nothing_of_a_user_or_of_another_tenant),
        plane_test(a_build_sandbox_expires_and_its_snapshots_stay),
        plane_test(an_upload_is_written_once_and_then_only_read),
        plane_test(what_a_crash_leaves_behind_can_be_found_or_expires),
        plane_test(the_builder_learns_of_hosts_names_and_deleted_tenants),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
