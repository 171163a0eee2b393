/* Creates from images and built templates, and with volumes and port settings. */
#include <pthread.h>

#include "common/base/clock.h"
#include "common/token/volume_grant.h"
#include "paddock/internal/v1/builder.methods.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/store.methods.h"
#include "paddock/internal/v1/volume.methods.h"
#include "paddock/internal/v1/worker.methods.h"
#include "paddock/internal/v1/workshop.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/snapshots.methods.h"
#include "paddock/v1/tenants.methods.h"
#include "services/scheduler/history/disposal.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

#define IMAGE "'image':{'reference':'app:1','credentials':{'password':'hunter2'}}"
#define NAME_IT "{'sandboxId':'%s','name':'app','moveName':true}"
#define PENDING "{'pending':true,'ticket':'42'}"
#define VOLUMES "{'volumes':[{'id':'v1','name':'data'},{'id':'v2','name':'models'}]}"
#define MOUNTS                                                                                     \
    "'volumeMounts':[{'volume':'v1','path':'/a'},"                                                 \
    "{'volume':'models','path':'/b','readOnly':true,'volumeId':'forged'}]"
#define RESOLVED_MOUNTS                                                                            \
    "'volumeMounts':[{'volume':'data','path':'/a','volumeId':'v1'},"                               \
    "{'volume':'models','path':'/b','readOnly':true,'volumeId':'v2'}]"

static const char *image_answer(const char *snapshot_id)
{
    return pd_arena_format(&arena,
                           "{'snapshotId':'%s','diskOnly':true,'image':'r/app:1','imageDigest':'d',"
                           "'shape':{'vcpus':2,'memoryMib':256,'diskMib':900},"
                           "'defaults':{'user':'app','workdir':'/w','env':{'A':'from-image'}}}",
                           snapshot_id);
}

static const Paddock__V1__Sandbox *create(const char *fields)
{
    return ((Paddock__V1__CreateSandboxResponse *)CALL(create_sandbox, "{%s}", fields))->sandbox;
}

static const Paddock__Internal__V1__StartSandboxRequest *last_start(void)
{
    return plane_last(&pd_method_start_sandbox);
}

static const char *fork_of(const char *id)
{
    const Paddock__V1__ForkSandboxResponse *fork = CALL(fork_sandbox, "{'sandboxId':'%s'}", id);
    return plane_json(fork->children[0]->sandbox);
}

static void an_image_boots_with_its_defaults_and_shows_its_digest(void **state)
{
    (void)state;
    const char *disk = plane_upload("t");
    SCRIPT(resolve_source, PENDING, "14 - restarting", image_answer(disk));
    const Paddock__V1__Sandbox *sandbox = create(IMAGE ",'vcpus':2");
    assert_string_equal(plane_json(plane_last(&pd_method_resolve_source)),
                        "{'tenantId':'t'," IMAGE
                        ",'shape':{'vcpus':2},'runtimes':['qemu-kvm'],'ticket':'42'}");
    assert_string_equal(last_start()->snapshot_id, disk);
    assert_true(last_start()->disk_only);
    assert_contains(plane_json(last_start()), "{'vcpus':2,'memoryMib':256,'diskMib':900}");
    assert_contains(plane_json(last_start()), "'workdir':'/w','env':{'A':'from-image'}");
    assert_string_equal(sandbox->parent_snapshot_id, "");
    assert_int_equal(plane_number("SELECT count(*) FROM outcomes WHERE "
                                  "encode(operation, 'escape') ~ 'hunter2|from-image'"),
                     0);

    static const char pinned[] = "'image':'r/app:1','imageDigest':'d'";
    assert_contains(plane_json(sandbox), pinned);
    assert_contains(fork_of(sandbox->id), pinned);
    assert_null(last_start()->defaults);
    CALL(create_snapshot, "{'sandboxId':'%s','name':'kept'}", sandbox->id);
    assert_contains(plane_json(create("'template':'kept'")), pinned);
    assert_int_equal(plane_count(&pd_method_resolve_source), 3);
}

static void only_what_needs_the_builder_asks_it(void **state)
{
    (void)state;
    SCRIPT(resolve_source, "5 TEMPLATE_NOT_FOUND no template web");
    create("");
    create("'template':'go'");
    assert_contains(REFUSAL(create_sandbox, "{" IMAGE ",'template':'go'}"), "not both");
    assert_contains(REFUSAL(create_sandbox, "{" IMAGE ",'vcpus':0}"), "vcpus is 0");
    assert_contains(REFUSAL(create_sandbox, "{" IMAGE ",'env':{'A=':''}}"), "'='");
    assert_contains(REFUSAL(create_sandbox, "{" IMAGE ",'ports':{'publicPorts':[65536]}}"),
                    "65536");
    assert_contains(REFUSAL(create_sandbox, "{" IMAGE ",'policy':{'include':['x']}}"), "RULE_SET");
    assert_contains(REFUSAL(create_sandbox, "{" IMAGE ",'volumeMounts':[{'volume':'v'}]}"), "path");
    assert_int_equal(plane_count(&pd_method_resolve_source), 0);

    assert_string_equal(REFUSAL(create_sandbox, "{'template':'web'}"),
                        "not_found TEMPLATE_NOT_FOUND: no template web; the hosts have: base, go");
    SCRIPT(resolve_source, PENDING, "14 REGISTRY_DOWN no answer");
    assert_string_equal(REFUSAL(create_sandbox, "{" IMAGE "}"),
                        "unavailable REGISTRY_DOWN: no answer");
    SCRIPT(resolve_source, image_answer(plane_upload("u")));
    assert_contains(REFUSAL(create_sandbox, "{" IMAGE "}"), "SNAPSHOT_NOT_FOUND");
    assert_int_equal(plane_number("SELECT count(*) FROM sandboxes"), 2);
}

struct waiter {
    pthread_t thread;
    const ProtobufCMessage *request;
    pd_arena arena;
    const Paddock__V1__CreateSandboxResponse *response;
    pd_error status;
};

static void *wait_for_create(void *user)
{
    struct waiter *waiter = user;
    waiter->response = plane_try(&pd_method_create_sandbox, waiter->request,
                                 (pd_rpc_options){100000}, &waiter->arena, &waiter->status);
    return NULL;
}

static void waiting_creates_hold_no_thread_and_one_key_makes_one_sandbox(void **state)
{
    (void)state;
    struct waiter waiters[20] = {0};
    SCRIPT(resolve_source, PENDING);
    for (struct waiter *each = waiters; each < waiters + PD_COUNT(waiters); each++) {
        each->request = parse(pd_method_create_sandbox.request, "{" IMAGE ",'idempotencyKey':'k'}");
        assert_int_equal(pthread_create(&each->thread, NULL, wait_for_create, each), 0);
    }
    while (plane_count(&pd_method_resolve_source) < 3 * PD_COUNT(waiters))
        pd_sleep_ms(10);
    create("");
    SCRIPT(resolve_source, image_answer(plane_upload("t")));
    for (struct waiter *each = waiters; each < waiters + PD_COUNT(waiters); each++)
        pthread_join(each->thread, NULL);

    SCRIPT(resolve_source, "5 - the image is gone");
    const char *id = create(IMAGE ",'idempotencyKey':'k'")->id;
    for (struct waiter *each = waiters; each < waiters + PD_COUNT(waiters); each++) {
        assert_string_equal(each->response ? each->response->sandbox->id : each->status.message,
                            id);
        pd_arena_done(&each->arena);
    }
    assert_int_equal(plane_count(&pd_method_start_sandbox), 2);
}

static bool is_yet_to_wait(void *user)
{
    (void)user;
    return plane_count(&pd_method_resolve_source) < 2;
}

/* The scheduler could not stop if the call still waited, and the sanitizer would see its memory. */
static void a_cancelled_create_stops_waiting(void **state)
{
    (void)state;
    SCRIPT(resolve_source, PENDING);
    pd_error err;
    assert_null(plane_try(&pd_method_create_sandbox,
                          parse(pd_method_create_sandbox.request, "{" IMAGE "}"),
                          (pd_rpc_options){.still_wanted = is_yet_to_wait}, &arena, &err));
    assert_int_equal(err.code, PD_CANCELLED);
    assert_int_equal(plane_number("SELECT count(*) FROM sandboxes"), 0);
}

static void a_source_that_fails_is_asked_for_again(void **state)
{
    (void)state;
    const char *old = plane_upload("t"), *fresh = plane_upload("t");
    SCRIPT(resolve_source, image_answer("released"), image_answer(old), image_answer(fresh));
    SCRIPT(start_sandbox, "9 MEMORY_NOT_LOADABLE another VMM", "{}");
    create(IMAGE);
    const Paddock__Internal__V1__ResolveSourceRequest *asked =
        plane_last(&pd_method_resolve_source);
    assert_string_equal(asked->unloadable_snapshot_id, old);
    assert_string_equal(last_start()->snapshot_id, fresh);
}

static void a_released_source_stays_while_a_vm_reads_it(void **state)
{
    (void)state;
    const char *disk = plane_upload("t");
    SCRIPT(resolve_source, image_answer(disk));
    const char *id = create(IMAGE)->id;
    CALL(release_build_snapshots, "{'tenantId':'t','snapshotIds':['%s']}", disk);
    assert_int_equal(disposal_drop(&scheduler, NULL, NULL), 0);
    assert_int_equal(plane_count(&pd_method_drop_snapshots), 0);
    CALL(grant_snapshot, "{'snapshotId':'%s'}", disk);

    CALL(pause_sandbox, "{'sandboxId':'%s'}", id);
    assert_int_equal(disposal_drop(&scheduler, NULL, NULL), 0);
    assert_string_equal(plane_json(plane_last(&pd_method_drop_snapshots)),
                        pd_arena_format(&arena, "{'tenantId':'t','snapshotIds':['%s']}", disk));
    assert_int_equal(plane_number("SELECT count(*) FROM evictions WHERE host_id = 'one'"), 1);
    assert_int_equal(plane_number("SELECT count(*) FROM evictions"), 1);
    CALL(resume_sandbox, "{'sandboxId':'%s'}", id);
}

static void mounts_go_with_every_start_but_not_with_a_snapshot(void **state)
{
    (void)state;
    SCRIPT(resolve_volumes, VOLUMES, "5 VOLUME_NOT_FOUND no volume v1");
    const char *id = create(MOUNTS ",'idempotencyKey':'k'")->id;
    assert_contains(plane_json(last_start()), RESOLVED_MOUNTS);
    assert_string_equal(create(MOUNTS ",'idempotencyKey':'k'")->id, id);
    assert_contains(REFUSAL(create_sandbox, "{" MOUNTS "}"), "not_found VOLUME_NOT_FOUND");

    CALL(create_snapshot, "{'sandboxId':'%s','name':'kept'}", id);
    assert_contains(fork_of(id), RESOLVED_MOUNTS);
    assert_contains(plane_json(last_start()), RESOLVED_MOUNTS);
    CALL(pause_sandbox, "{'sandboxId':'%s'}", id);
    CALL(resume_sandbox, "{'sandboxId':'%s'}", id);
    assert_contains(plane_json(last_start()), "'generation':2");
    assert_contains(plane_json(last_start()), RESOLVED_MOUNTS);
    CALL(rollback_sandbox, "{'sandboxId':'%s','point':{'snapshot':'kept'}}", id);
    assert_contains(plane_json(last_start()), "'generation':3");
    assert_contains(plane_json(last_start()), RESOLVED_MOUNTS);
    assert_int_equal(create("'template':'kept'")->n_volume_mounts, 0);
    assert_int_equal(last_start()->n_volume_mounts, 0);
}

#define CLAIM "{'sandboxId':'%s','generation':%d,'volumeId':'%s'}"

static pd_volume_grant volume_grant(const char *id, const char *volume_id)
{
    const Paddock__Internal__V1__GrantVolumeResponse *response =
        CALL(grant_volume, CLAIM, id, 1, volume_id);
    pd_volume_grant grant;
    pd_error err;
    assert_ok(
        pd_volume_grant_verify(grant_key, response->grant, pd_wall_ms(), &grant, &arena, &err),
        &err);
    return grant;
}

static void a_host_gets_only_the_volumes_of_its_present_sandboxes(void **state)
{
    (void)state;
    SCRIPT(resolve_volumes, VOLUMES);
    const char *id = create(MOUNTS)->id;
    pd_volume_grant grant = volume_grant(id, "v1");
    assert_true(grant.write);
    assert_string_equal(grant.volume_id, "v1");
    assert_string_equal(grant.sandbox.tenant_id, "t");
    assert_string_equal(grant.sandbox.host_id, "one");
    assert_false(volume_grant(id, "v2").write);
    assert_contains(REFUSAL(grant_volume, CLAIM, id, 1, "forged"), "permission_denied");
    assert_contains(REFUSAL(grant_volume, CLAIM, id, 2, "v1"), "STALE_GENERATION");
    assert_contains(REFUSAL(grant_volume, CLAIM, "unknown", 0, "v1"), "STALE_GENERATION");
    CALL(pause_sandbox, "{'sandboxId':'%s'}", id);
    assert_contains(REFUSAL(grant_volume, CLAIM, id, 1, "v1"), "STALE_GENERATION");
    id = create(MOUNTS)->id;
    plane_number("UPDATE sandboxes SET host_id = 'two'");
    assert_contains(REFUSAL(grant_volume, CLAIM, id, 1, "v1"), "STALE_GENERATION");
}

static void a_deleted_sandbox_is_detached_once_the_store_answers(void **state)
{
    (void)state;
    SCRIPT(resolve_volumes, VOLUMES);
    SCRIPT(detach_volumes, "14 - down", "{}");
    const char *id = create(MOUNTS)->id;
    CALL(delete_sandbox, "{'sandboxId':'%s'}", create("")->id);
    CALL(delete_sandbox, "{'sandboxId':'%s'}", id);
    assert_int_equal(disposal_detach(&scheduler, NULL), -1);
    assert_int_equal(disposal_detach(&scheduler, NULL), 0);
    assert_int_equal(plane_count(&pd_method_detach_volumes), 2);
    assert_string_equal(
        plane_json(plane_last(&pd_method_detach_volumes)),
        pd_arena_format(&arena, "{'tenantId':'t','sandboxId':'%s','volumeIds':['v1','v2']}", id));
}

static void port_settings_outlast_a_rollback_and_never_revive_a_token(void **state)
{
    (void)state;
    const char *id = create("'ports':{'allPublic':true,'tokenGeneration':3}")->id;
    CALL(create_snapshot, "{'sandboxId':'%s','name':'open'}", id);
    CALL(set_port_settings, "{'sandboxId':'%s','ports':{'publicPorts':[80]}}", id);
    assert_contains(REFUSAL(set_port_settings, "{'sandboxId':'%s','ports':{'tlsPorts':[0]}}", id),
                    "invalid_argument");
    CALL(rollback_sandbox, "{'sandboxId':'%s','point':{'snapshot':'open'}}", id);
    static const char present[] = "'ports':{'publicPorts':[80],'tokenGeneration':3}";
    assert_contains(plane_json(CALL(resolve_sandbox, "{'sandboxId':'%s'}", id)), present);
    assert_contains(fork_of(id), present);
    assert_string_equal(plane_json(create("'template':'open'")->ports), "{}");
    plane_tenant = "u";
    assert_contains(REFUSAL(set_port_settings, "{'sandboxId':'%s'}", id), "SANDBOX_NOT_FOUND");
}

static void a_deleted_tenant_loses_its_volumes_images_and_templates(void **state)
{
    (void)state;
    plane_upload("u");
    CALL(begin_disk_upload, "{'tenantId':'u','diskMib':1}");
    plane_upload("t");
    CALL(delete_tenant, "{'tenant':'u'}");
    SCRIPT(erase_templates, "14 - down", "{}");
    assert_int_equal(disposal_drop(&scheduler, NULL, NULL), 0);
    assert_int_equal(disposal_erase(&scheduler, NULL, NULL), -1);
    assert_contains(plane_history(), "DropSnapshots EraseVolumes CollectChunks DestroyTenantKey ");
    assert_int_equal(disposal_erase(&scheduler, NULL, NULL), 0);
    assert_int_equal(plane_count(&pd_method_erase_templates), 2);
    assert_string_equal(plane_json(plane_last(&pd_method_erase_templates)), "{'tenantId':'u'}");
    assert_string_equal(plane_json(plane_last(&pd_method_erase_volumes)), "{'tenantId':'u'}");
    assert_int_equal(plane_number("SELECT count(*) FROM snapshots"), 1);
}

static void a_purge_leaves_the_tenants_volumes_and_templates(void **state)
{
    (void)state;
    const char *id = create("")->id;
    CALL(pause_sandbox, "{'sandboxId':'%s'}", id);
    CALL(delete_sandbox, "{'sandboxId':'%s','purge':true}", id);
    assert_int_equal(plane_count(&pd_method_collect_chunks), 1);
    assert_int_equal(plane_count(&pd_method_erase_volumes), 0);
    assert_int_equal(plane_count(&pd_method_erase_templates), 0);
}

static void a_name_moves_only_between_snapshots_of_one_owner(void **state)
{
    (void)state;
    const Paddock__V1__CreateSandboxResponse *hers = CALL(create_sandbox, "{}");
    plane_number("UPDATE sandboxes SET owner = 'ada'");
    const Paddock__V1__CreateSandboxResponse *other = CALL(create_sandbox, "{}");
    CALL(create_snapshot, NAME_IT, other->sandbox->id);
    CALL(create_snapshot, NAME_IT, hers->sandbox->id);
    const Paddock__V1__CreateSnapshotResponse *last =
        CALL(create_snapshot, NAME_IT, hers->sandbox->id);

    assert_contains(REFUSAL(create_snapshot, NAME_IT, other->sandbox->id), "NOT_OWNER");
    assert_int_equal(plane_count(&pd_method_take_snapshot), 3);
    CALL(pause_sandbox, "{'sandboxId':'%s'}", other->sandbox->id);
    assert_contains(REFUSAL(create_snapshot, NAME_IT, other->sandbox->id), "NOT_OWNER");
    assert_contains(REFUSAL(create_snapshot, "{'sandboxId':'%s','name':'app'}", hers->sandbox->id),
                    "already_exists");
    const Paddock__V1__GetSnapshotResponse *named = CALL(get_snapshot, "{'snapshot':'app'}");
    assert_string_equal(named->snapshot->id, last->snapshot->id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        plane_test(an_image_boots_with_its_defaults_and_shows_its_digest),
        plane_test(only_what_needs_the_builder_asks_it),
        plane_test(waiting_creates_hold_no_thread_and_one_key_makes_one_sandbox),
        plane_test(a_cancelled_create_stops_waiting),
        plane_test(a_source_that_fails_is_asked_for_again),
        plane_test(a_released_source_stays_while_a_vm_reads_it),
        plane_test(mounts_go_with_every_start_but_not_with_a_snapshot),
        plane_test(a_host_gets_only_the_volumes_of_its_present_sandboxes),
        plane_test(a_deleted_sandbox_is_detached_once_the_store_answers),
        plane_test(port_settings_outlast_a_rollback_and_never_revive_a_token),
        plane_test(a_name_moves_only_between_snapshots_of_one_owner),
        plane_test(a_deleted_tenant_loses_its_volumes_images_and_templates),
        plane_test(a_purge_leaves_the_tenants_volumes_and_templates),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
