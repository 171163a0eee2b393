/* Builds from the queue to their end. */
#include "common/base/reason.h"
#include "tests/unit/builder/fixture.h"

static void only_what_changed_runs_again(void **state)
{
    (void)state;
    const Build *first = build("web", STEPS(RUN("say a") "," RUN("say b")));
    assert_succeeded(first);
    assert_int_equal(first->run_step_count, 2);
    assert_int_equal(mock.sandboxes_made, 2);

    const Build *same = build("other", STEPS(RUN("say a") "," RUN("say b")));
    assert_int_equal(same->cached_step_count, 2);
    assert_int_equal(mock.commands, 2);
    assert_int_equal(mock.sandboxes_made, 2);

    assert_int_equal(build("web", STEPS(RUN("say a") "," RUN("say c")))->run_step_count, 1);
    assert_int_equal(build("web", "'skipCache': true," STEPS(RUN("say a")))->run_step_count, 1);
    assert_int_equal(build("web", "'shape': {'diskMib': 999}," STEPS(RUN("say a")))->run_step_count,
                     1);
    tenant = "blue";
    assert_int_equal(build("web", STEPS(RUN("say a")))->run_step_count, 1);
}

static void a_failed_step_leaves_the_template_as_it_was(void **state)
{
    (void)state;
    const Build *good = build("web", STEPS(RUN("say a")));
    const Build *bad = build("web", STEPS(RUN("say a") "," RUN("fail oh no")));
    assert_failed(bad, PD_REASON_STEP_FAILED, "code 3");
    assert_int_equal(bad->state, BUILD_STATE(FAILED));
    assert_int_equal(bad->failure->step, 2);
    assert_contains(bad->failure->command, "fail oh no");
    assert_string_equal(bad->failure->output, "oh no");
    assert_string_equal(tagged("web"), good->id);
}

static void a_snapshot_is_no_base(void **state)
{
    (void)state;
    assert_failed(build("web", "'template': 'saved'"), PD_REASON_TEMPLATE_NOT_FOUND,
                  "'saved' is a snapshot");
}

static void the_ready_command_is_repeated_until_it_succeeds(void **state)
{
    (void)state;
    const Build *ended = build("web", "'startCommand': 'hang', 'readyCommand': 'third quiet'");
    assert_succeeded(ended);
    assert_int_equal(mock.third_tries, 3);
    assert_contains(log_of(ended->id, 0), ">hanging\n");
    assert_null(strstr(log_of(ended->id, 0), ">quiet"));
}

static void a_template_that_does_not_start_is_not_saved(void **state)
{
    (void)state;
    const Build *dead = build("web", "'startCommand': 'fail boom', 'readyCommand': 'hang'");
    assert_failed(dead, PD_REASON_START_FAILED, "exited with 3");
    assert_int_equal(dead->failure->phase, BUILD_PHASE(START));
    assert_string_equal(dead->failure->command, "fail boom");
    assert_string_equal(dead->failure->output, "boom");
    assert_failed(build("web", "'readyCommand': 'fail', 'readyTimeout': '0.3s'"),
                  PD_REASON_NOT_READY, "within 0.3 s");
    assert_failed(build("web", "'readyCommand': 'hang', 'readyTimeout': '0.3s'"),
                  PD_REASON_NOT_READY, "did not get through");
    assert_int_equal(count("memories"), 0);
    assert_string_equal(tagged("web"), "");
}

static void output_becomes_lines_of_valid_text(void **state)
{
    (void)state;
    const Build *ended = build("web", STEPS(RUN("say a%0d%0a%0ab%0dc%00%ff%c3%a9%0d%0d%0alast")));
    assert_contains(log_of(ended->id, 0), "\n>a\n>\n>b\n>c??\xc3\xa9\n>last\n");

    pd_autobuffer pd_buffer recipe = {0};
    pd_buffer_append_text(&recipe, "'steps': [{'run': {'command': 'say ");
    for (int i = 0; i < 2000; i++)
        pd_buffer_append_text(&recipe, "\xe2\x82\xac");
    pd_buffer_append_text(&recipe, "'}}]");
    const char *output = strstr(log_of(build("web", pd_buffer_text(&recipe))->id, 0), "\n>");
    assert_non_null(output);
    assert_int_equal(strcspn(output + 2, "\n"), 4095);
    assert_null(strchr(output, '?'));
}

static void a_log_is_resumed_by_offset_and_has_a_limit(void **state)
{
    (void)state;
    settings.max_log_mib = 1;
    const Build *ended = build("web", STEPS(RUN("flood 20000") "," RUN("fail still told")));
    assert_string_equal(ended->failure->output, "still told");
    const char *whole = pd_arena_strdup(&around->arena, log_of(ended->id, 0));
    assert_contains(whole, ">14999\n");
    assert_contains(whole, "\nThe log is full, so further output is left out\nStep 2/2");
    assert_null(strstr(whole, ">16000\n"));
    for (int i = 0; i < 14321; i++)
        whole = strchr(whole, '\n') + 1;
    assert_string_equal(log_of(ended->id, 14321), whole);
    assert_string_equal(log_of(ended->id, 99999), "");
}

static void cancelling_replacing_and_deleting_each_stop_a_build(void **state)
{
    (void)state;
    const char *cancelled = begin_hanging("web");
    const char *replaced = begin_hanging("web:x");
    const char *deleted = begin_hanging("web:y");
    call(&pd_method_cancel_build, "{'buildId': '%s'}", cancelled);
    assert_int_equal(await_end(cancelled)->state, BUILD_STATE(CANCELLED));
    assert_int_equal(await_end(cancelled)->step_count, 2);

    const Build *newer = build("web:x", STEPS(RUN("say a")));
    assert_failed(await_end(replaced), PD_REASON_BUILD_CANCELLED, newer->id);
    call(&pd_method_cancel_build, "{'buildId': '%s'}", newer->id);
    assert_int_equal(await_end(newer->id)->state, BUILD_STATE(SUCCEEDED));

    assert_int_equal(count("builds WHERE id = '%s' AND end_time IS NULL", deleted), 1);
    call(&pd_method_delete_template, "{'template': 'web'}");
    await(mock.sandboxes_deleted == mock.sandboxes_made);
}

static void an_older_build_does_not_take_a_tag_from_a_newer(void **state)
{
    (void)state;
    const Paddock__V1__CreateBuildResponse *older = call(
        &pd_method_create_build,
        "{'template': 'web:a', 'tags': ['b'], 'draft': true, 'recipe': {'shape': {'vcpus': 2}}}");
    const Build *newer = build("web:a", "");
    call(&pd_method_start_build, "{'buildId': '%s', 'recipe': {}}", older->build->id);
    assert_int_equal(await_end(older->build->id)->shape->vcpus, 2);
    assert_string_equal(tagged("web:a"), newer->id);
    assert_string_equal(tagged("web:b"), older->build->id);
    assert_refused(
        try_call(&pd_method_start_build, "{'buildId': '%s', 'recipe': {}}", older->build->id),
        PD_FAILED_PRECONDITION, "started already");
}

static void the_tenant_with_fewest_running_goes_next(void **state)
{
    (void)state;
    builder_stop(&builder);
    settings.concurrent_builds = 2;
    replica_start(&builder);
    const char *first = begin_hanging("one");
    begin_hanging("two");
    const char *waiting = begin_build("three", "");
    tenant = "blue";
    const char *late = begin_build("web", STEPS(RUN("hang")));
    tenant = "red";
    call(&pd_method_cancel_build, "{'buildId': '%s'}", first);
    await(count("builds WHERE id = '%s' AND start_time IS NOT NULL", late) == 1);
    assert_int_equal(count("builds WHERE id = '%s' AND start_time IS NULL", waiting), 1);
}

static void credentials_are_never_stored(void **state)
{
    (void)state;
    const char *request = "{'template': 'web', 'idempotencyKey': 'k', 'recipe': {" STEPS(
        RUN("hang")) ", 'credentials': {'example.invalid': {'password': 'hunter2'}}}}";
    const Paddock__V1__CreateBuildResponse *made = call(&pd_method_create_build, "%s", request);
    await(strstr(log_of(made->build->id, 0), ">hanging"));
    const Paddock__V1__CreateBuildResponse *again = call(&pd_method_create_build, "%s", request);
    assert_string_equal(again->build->id, made->build->id);
    assert_int_equal(count("builder_jobs"), 1);
    assert_int_equal(count("builds WHERE position('hang' IN recipe) > 0"), 1);
    assert_int_equal(count("builds WHERE position('hunter2' IN recipe) > 0"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        builder_test(only_what_changed_runs_again),
        builder_test(a_failed_step_leaves_the_template_as_it_was),
        builder_test(a_snapshot_is_no_base),
        builder_test(the_ready_command_is_repeated_until_it_succeeds),
        builder_test(a_template_that_does_not_start_is_not_saved),
        builder_test(output_becomes_lines_of_valid_text),
        builder_test(a_log_is_resumed_by_offset_and_has_a_limit),
        builder_test(cancelling_replacing_and_deleting_each_stop_a_build),
        builder_test(an_older_build_does_not_take_a_tag_from_a_newer),
        builder_test(the_tenant_with_fewest_running_goes_next),
        builder_test(credentials_are_never_stored),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
