/* What new sandboxes start from, and how long it is kept. */
#include "common/base/reason.h"
#include "services/template-builder/tables/conversions.h"
#include "services/template-builder/tables/expiry.h"
#include "tests/unit/builder/fixture.h"
#include "tests/unit/quotes.h"

#define DIGEST "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define WEB "'template': 'web'"
#define WEB_LARGER WEB ", 'shape': {'vcpus': 2}"
#define APP "'image': {'reference': 'app:v1', 'pullPolicy': 'PULL_POLICY_IF_MISSING'}"

typedef Paddock__Internal__V1__ResolveSourceResponse Answer;

static const Answer *ask(const char *fields, const char *ticket)
{
    return try_call(&pd_method_resolve_source,
                    "{'tenantId': '%s', 'runtimes': ['fast'], 'ticket': '%s', %s}", tenant, ticket,
                    fields);
}

static const Answer *asked(const char *fields, const char *ticket)
{
    return must((void *)ask(fields, ticket));
}

static const Answer *resolve(const char *fields)
{
    const Answer *answer = ask(fields, "");
    await(!answer || !answer->pending || !(answer = ask(fields, answer->ticket)) ||
          !answer->pending);
    return answer;
}

static const Answer *resolved(const char *fields)
{
    return must((void *)resolve(fields));
}

static void add_image(const char *key, const char *name, uint32_t disk_mib)
{
    sql("INSERT INTO held_snapshots VALUES ('%s', '%s', %u)", key, tenant, disk_mib);
    const struct scope scope = {builder.db, tenant, &around->arena};
    const struct conversion made = {
        {key, pd_arena_format(scope.arena, "registry.invalid/%s@" DIGEST, key), DIGEST},
        {key,
         quoted_message(&paddock__v1__template_config__descriptor, "{'user': 'u'}", scope.arena),
         .seed = key}};
    pd_error err;
    assert_ok(conversions_name(&scope, name, &made.name, &err), &err);
    assert_ok(conversions_put(&scope, &made, &err), &err);
}

static void each_shape_is_started_once(void **state)
{
    (void)state;
    const Build *built = build("web", "'startCommand': 'say a'");
    const Answer *own = asked(WEB, "");
    assert_false(own->pending || own->disk_only);
    assert_string_equal(own->build_id, built->id);
    assert_int_equal(own->shape->memory_mib, 512);

    for (int i = 0; i < 5; i++)
        assert_non_null(ask(WEB_LARGER, ""));
    const Answer *larger = resolved(WEB_LARGER);
    assert_false(larger->disk_only);
    assert_string_not_equal(larger->snapshot_id, own->snapshot_id);
    assert_int_equal(mock.commands, 2);

    const char *unloadable =
        pd_arena_format(&around->arena, WEB ", 'unloadableSnapshotId': '%s'", own->snapshot_id);
    assert_string_not_equal(resolved(unloadable)->snapshot_id, own->snapshot_id);
    assert_int_equal(mock.commands, 3);
}

static void a_failed_start_reaches_those_who_wait_and_is_tried_again(void **state)
{
    (void)state;
    mock.third_tries = 3;
    build("web", "'startCommand': 'third boom'");
    mock.third_tries = 1;
    assert_refused(resolve(WEB_LARGER), PD_FAILED_PRECONDITION, "after this output: boom");
    assert_string_equal(status.reason, PD_REASON_START_FAILED);
    assert_false(resolved(WEB_LARGER)->disk_only);
}

static void a_waiter_takes_over_from_a_dead_replica(void **state)
{
    (void)state;
    build("web", "'startCommand': 'say a'");
    sql("INSERT INTO builder_jobs SELECT 'dead', 'red', 'memory ' || seed || ' 2/512/10240 fast', "
        "now() + interval '1 h' FROM builds");
    assert_string_equal(asked(WEB_LARGER, "")->ticket, "dead");
    sql("UPDATE builder_jobs SET lease_end = now()");
    assert_string_not_equal(asked(WEB_LARGER, "dead")->ticket, "dead");
    assert_false(resolved(WEB_LARGER)->disk_only);
}

static void nobody_waits_for_memory_that_holds_no_command(void **state)
{
    (void)state;
    build("web", "");
    assert_true(asked(WEB_LARGER, "")->disk_only);
    await(!resolved(WEB_LARGER)->disk_only);

    add_image("app", "registry.invalid/app:v1", 9000);
    const Answer *first = asked(APP, "");
    assert_string_equal(first->snapshot_id, "app");
    assert_string_equal(first->defaults->user, "u");
    assert_int_equal(first->shape->disk_mib, 20480);
    assert_int_equal(count("builder_jobs WHERE key LIKE 'memory app %%'"), 0);
    assert_true(resolved(APP)->disk_only);
    assert_int_equal(count("builder_jobs WHERE key LIKE 'memory app %%'"), 1);
    await(!resolved("'image': {'reference': '" DIGEST "'}")->disk_only);
}

static void images_are_listed_and_deleted(void **state)
{
    (void)state;
    add_image("app", "registry.invalid/app:v1", 1);
    add_image("tar", ARCHIVE_NAME_PREFIX "x", 1);
    const Paddock__V1__ListImagesResponse *page = call(&pd_method_list_images, "{'pageSize': 1}");
    assert_int_equal(page->images[0]->n_references, 1);
    page = call(&pd_method_list_images, "{'pageToken': '%s'}", page->next_page_token);
    assert_int_equal(page->n_images, 1);
    assert_string_equal(page->images[0]->references[0], "registry.invalid/app:v1");

    tenant = "blue";
    assert_refused(try_call(&pd_method_delete_image, "{'image': 'app:v1'}"), PD_NOT_FOUND, "app");
    assert_refused(resolve("'image': {'reference': '" DIGEST "'}"), PD_NOT_FOUND, "no converted");
    tenant = "red";
    call(&pd_method_delete_image, "{'image': 'app:v1'}");
    assert_int_equal(count("conversions"), 1);
}

static int note_released(void *user, const char *tenant_id, char **ids, size_t number,
                         pd_error *err)
{
    (void)ids;
    if (!user)
        return pd_fail(err, PD_INTERNAL, "the scheduler refuses");
    assert_string_equal(tenant_id, tenant);
    *(size_t *)user += number;
    return 0;
}

/* Gives the number of snapshots that were let go. */
static size_t sweep(void)
{
    pd_error err;
    size_t released = 0;
    assert_ok(expiry_remove_rows(builder.db, &settings.keep, &err), &err);
    for (int more = 1; more;)
        assert_ok(more = expiry_release_some(builder.db, note_released, &released, &err), &err);
    return released;
}

static void pass_days(int days)
{
    static const char *const tables[] = {"uploads", "cached_steps", "conversions", "memories",
                                         "builds"};
    for (size_t i = 0; i < PD_COUNT(tables); i++)
        sql("UPDATE %s SET use_time = use_time - interval '%d days'", tables[i], days);
}

static void what_is_unused_expires_but_a_tagged_build_stays_whole(void **state)
{
    (void)state;
    build("web", "'startCommand': 'say old'," STEPS(RUN("say old")));
    build("web", "'startCommand': 'say new'," STEPS(RUN("say a") "," RUN("say b")));
    resolved(WEB_LARGER);
    await(count("job_pins") == 0);
    const char *memory = resolved(WEB)->snapshot_id;
    pass_days(6);
    assert_int_equal(sweep(), 0);
    pass_days(2);
    /* The old build's disk and memory, the first step, and the other shape. */
    assert_int_equal(sweep(), 4);
    assert_string_equal(resolved(WEB)->snapshot_id, memory);

    call(&pd_method_delete_template, "{" WEB "}");
    pd_error err;
    assert_int_equal(expiry_release_some(builder.db, note_released, NULL, &err), -1);
    assert_int_equal(sweep(), 2);
    assert_int_equal(count("held_snapshots"), 0);
}

static void use_keeps_an_image_and_a_running_build_keeps_its_steps(void **state)
{
    (void)state;
    settings.warm_after = 0;
    add_image("app", "registry.invalid/app:v1", 1);
    add_image("idle", "registry.invalid/idle:v1", 1);
    const char *id = begin_hanging("web");
    pass_days(10);
    resolved(APP);
    pass_days(10);
    assert_int_equal(sweep(), 1);
    assert_int_equal(count("conversions WHERE key = 'app'"), 1);
    assert_int_equal(count("cached_steps"), 0);
    call(&pd_method_cancel_build, "{'buildId': '%s'}", id);
    assert_int_equal(sweep(), 1);
}

static void beyond_a_limit_the_least_used_go(void **state)
{
    (void)state;
    settings.keep.upload_total_mib = 5;
    sql("INSERT INTO held_snapshots SELECT n, 'red', 0 FROM generate_series(1, 5) n");
    sql("INSERT INTO uploads SELECT CASE n WHEN 5 THEN 'blue' ELSE 'red' END, n, '', 2 << 20, n, "
        "now() - n * interval '1 minute' FROM generate_series(1, 5) n");
    call(&pd_method_get_upload, "{'key': '4'}");
    assert_int_equal(sweep(), 2);
    assert_int_equal(count("uploads WHERE key IN ('1', '4', '5')"), 3);
}

static void a_snapshot_that_was_never_recorded_is_released(void **state)
{
    (void)state;
    add_image(OLD_HELD, "registry.invalid/app:v1", 1);
    builder_stop(&builder);
    mock.lists_old_snapshots = true;
    replica_start(&builder);
    await(mock.snapshots_released == 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        builder_test(each_shape_is_started_once),
        builder_test(a_failed_start_reaches_those_who_wait_and_is_tried_again),
        builder_test(a_waiter_takes_over_from_a_dead_replica),
        builder_test(nobody_waits_for_memory_that_holds_no_command),
        builder_test(images_are_listed_and_deleted),
        builder_test(what_is_unused_expires_but_a_tagged_build_stays_whole),
        builder_test(use_keeps_an_image_and_a_running_build_keeps_its_steps),
        builder_test(beyond_a_limit_the_least_used_go),
        builder_test(a_snapshot_that_was_never_recorded_is_released),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
