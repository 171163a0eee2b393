#include "common/call/page.h"
#include "services/scheduler/policy/mounts.h"
#include "tests/unit/scheduler/samples.h"

static Paddock__V1__CreateSandboxRequest *create_request(const char *json)
{
    return parse(&paddock__v1__create_sandbox_request__descriptor, json);
}

/* The refusal's message, or "". */
static const char *refusal(const Paddock__V1__CreateSandboxRequest *request)
{
    struct sandbox sandbox = sandbox_new("t", &arena);
    pd_error err;
    if (request_check_create(request, &sandbox, &arena, &err) == 0 &&
        request_check_shape(SHAPE_WISH(request), &sandbox.shape, &err) == 0 &&
        request_environment(request, NULL, &arena, &err))
        return "";
    assert_int_equal(err.code, PD_INVALID_ARGUMENT);
    return pd_arena_strdup(&arena, err.message);
}

static const char *refusal_of_map(const char *field, size_t count, size_t value_bytes)
{
    Paddock__V1__CreateSandboxRequest *request = create_request("{}");
    for (size_t i = 0; i < count; i++)
        pd_message_put(&request->base, field, pd_arena_format(&arena, "k%zu", i),
                       repeated(value_bytes), &arena);
    return refusal(request);
}

static void a_create_has_defaults(void **state)
{
    (void)state;
    struct sandbox sandbox = sandbox_new("t", &arena);
    assert_int_equal(request_check_create(create_request("{}"), &sandbox, &arena, NULL), 0);
    assert_string_equal(sandbox.template, "base");
    assert_string_equal(sandbox.labels, "{}");
    assert_int_equal(sandbox.timeout_ms, NO_TIMEOUT);
}

static int reshape(const char *json, bool boots, struct shape *shape)
{
    const Paddock__V1__CreateSandboxRequest *request = create_request(json);
    *shape = DEFAULT_SHAPE;
    return request_check_reshape(SHAPE_WISH(request), boots, shape, NULL);
}

static void only_a_boot_changes_a_saved_shape(void **state)
{
    (void)state;
    struct shape shape;
    assert_int_equal(reshape("{'memoryMib':512}", false, &shape), 0);
    assert_int_equal(reshape("{'vcpus':2}", false, &shape), -1);
    assert_int_equal(reshape("{'diskMib':10239}", true, &shape), -1);
    assert_int_equal(reshape("{'vcpus':32,'memoryMib':128}", true, &shape), 0);
    assert_true(shape_equal(shape, (struct shape){32, 128, 10240}));
}

static void a_bad_create_is_told_why(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{'vcpus':0}", "vcpus is 0, but must be at least 1"},
        {"{'vcpus':33}", "at most 32"},
        {"{'memoryMib':127}", "at least 128"},
        {"{'memoryMib':4294967295}", "at most 524288"},
        {"{'diskMib':0}", "disk_mib is 0"},
        {"{'timeout':'-0.001s'}", "from 0 to 365 days"},
        {"{'timeout':'31536001s'}", "from 0 to 365 days"},
        {"{'env':{'A=B':'c'}}", "'A=B' in env may not contain '='"},
        {"{'env':{'':'c'}}", "each name in env"},
        {"{'labels':{'':'c'}}", "each name in labels"},
        {"{'lifecycle':{'idleTimeout':'0s'}}", "idle_timeout is 0"},
        {"{'lifecycle':{'retention':{'tiers':[{'interval':'60s'}]}}}", "must keep for 1 to 1000"},
        {"{'idVariables':['']}", "each name in id_variables"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++)
        assert_contains(refusal(create_request(cases[i][0])), cases[i][1]);
}

static void maps_have_limits(void **state)
{
    (void)state;
    assert_string_equal(refusal_of_map("labels", 64, 1), "");
    assert_contains(refusal_of_map("labels", 65, 1), "65 entries; the limit is 64");
    assert_string_equal(refusal_of_map("labels", 7, 4096), "");
    assert_contains(refusal_of_map("labels", 1, 4097), "the limit is 4096");
    assert_contains(refusal_of_map("labels", 8, 4096), "in all; the limit is 32768");
    assert_string_equal(refusal_of_map("env", 1024, 200), "");
    assert_contains(refusal_of_map("env", 1025, 1), "the limit is 1024");
    assert_contains(refusal_of_map("env", 3, 100000), "in all; the limit is 262144");
}

static void the_id_variables_win_over_the_callers(void **state)
{
    (void)state;
    Paddock__V1__CreateSandboxRequest *result = create_request("{}");
    const environment *merged = request_environment(
        create_request("{'env':{'A':'1','PADDOCK_SANDBOX_ID':'x'},'idVariables':['B','C']}"),
        create_request("{'env':{'A':'0','B':'2'},'idVariables':['B']}"), &arena, NULL);
    assert_int_equal(merged->n_id_variables, 2);
    request_put_environment(merged, (pd_string_map){0}, "id", &result->base, &arena);
    pd_autobuffer pd_buffer json = {0};
    pd_json_encode(&result->base, 0, &json);
    assert_string_equal(pd_buffer_text(&json), "{\"env\":{\"A\":\"1\",\"B\":\"id\",\"C\":\"id\","
                                               "\"PADDOCK_SANDBOX_ID\":\"id\"}}");
    assert_int_equal(result->n_env, 4);
}

static void a_filter_takes_only_states_that_exist(void **state)
{
    (void)state;
    Paddock__V1__ListSandboxesRequest *request =
        parse(&paddock__v1__list_sandboxes_request__descriptor,
              "{'states':['SANDBOX_STATE_RUNNING','SANDBOX_STATE_FAILED'],'labels':{'a':'b'}}");
    struct sandbox_filter filter;
    assert_int_equal(request_check_filter(request, &filter, &arena, NULL), 0);
    assert_string_equal(filter.states, "running,failed");
    assert_string_equal(filter.labels, "{\"a\":\"b\"}");
    assert_null(filter.template);
    for (int number = -9; number <= 9; number += 9) {
        request->states[1] = (sandbox_state)number;
        assert_int_equal(request_check_filter(request, &filter, &arena, NULL), -1);
    }
}

static void page_tokens_come_back_or_are_refused(void **state)
{
    (void)state;
    pd_page page;
    assert_int_equal(pd_page_parse(0, "", &page, NULL), 0);
    assert_int_equal(page.size, 100);
    assert_null(page.after_name);
    assert_int_equal(pd_page_parse(1000, pd_page_token(NOW, "a-1", &arena), &page, NULL), 0);
    assert_int_equal(page.after_time, NOW);
    assert_string_equal(page.after_name, "a-1");

    assert_int_equal(pd_page_parse(1001, "", &page, NULL), -1);
    static const char *const bad[] = {
        "x",     "1.",     "1.5",    "1.5.",    "1..a",
        "2.5.a", "1.-5.a", "1.5.a'", "1.5.a.b", "1.9223372036854775807.a"};
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_int_equal(pd_page_parse(1, bad[i], &page, NULL), -1);
}

static const char *refusal_of_paths(const char *first, const char *second)
{
    const Paddock__V1__CreateSandboxRequest *request = create_request(pd_arena_format(
        &arena, "{'volumeMounts':[{'volume':'a','path':'%s'},{'volume':'a','path':'%s'}]}", first,
        second));
    pd_error err;
    if (mounts_check(request->volume_mounts, 2, &err) == 0)
        return "";
    return pd_arena_strdup(&arena, err.message);
}

static void mounts_need_clean_paths_of_their_own(void **state)
{
    (void)state;
    const char *const fine[] = {"/database", "/device", "/a b/.c/...", "/home/user/données"};
    for (size_t i = 0; i < PD_COUNT(fine); i++)
        assert_string_equal(refusal_of_paths("/data", fine[i]), "");
    const char *const unclean[] = {
        "",    "/",      "a",     "/a/",
        "//a", "/a/./b", "/a/..", pd_arena_format(&arena, "/%s", repeated(256))};
    for (size_t i = 0; i < PD_COUNT(unclean); i++)
        assert_contains(refusal_of_paths("/data", unclean[i]), "absolute path");
    assert_contains(refusal_of_paths("/data", "/proc"), "which the guest needs");
    assert_contains(refusal_of_paths("/data", "/dev/shm"), "which the guest needs");
    assert_contains(refusal_of_paths("/data", "/data"), "overlap");
    assert_contains(refusal_of_paths("/data", "/data/a"), "overlap");
    assert_contains(refusal_of_paths("/data/a", "/data"), "overlap");
    pd_error err;
    assert_int_equal(mounts_check(NULL, MAX_MOUNTS + 1, &err), -1);
    assert_contains(err.message, "the limit is 16");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mounts_need_clean_paths_of_their_own),
        cmocka_unit_test(a_create_has_defaults),
        cmocka_unit_test(a_bad_create_is_told_why),
        cmocka_unit_test(only_a_boot_changes_a_saved_shape),
        cmocka_unit_test(maps_have_limits),
        cmocka_unit_test(the_id_variables_win_over_the_callers),
        cmocka_unit_test(a_filter_takes_only_states_that_exist),
        cmocka_unit_test(page_tokens_come_back_or_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, samples_teardown);
}
