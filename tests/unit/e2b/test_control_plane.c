/* The control plane's bodies, filters and errors. */
#include "common/base/reason.h"
#include "common/message/message.h"
#include "services/api-gateway/e2b/control/sandbox_forms.h"
#include "services/api-gateway/e2b/errors.h"
#include "tests/unit/e2b/forms.h"
#include "tests/unit/unit.h"

static const ProtobufCMessage *create(const char *text, pd_arena *arena, pd_error *err)
{
    pd_auto(json_t) json_t *body = quoted_json(text);
    Paddock__V1__CreateSandboxRequest *request =
        pd_message_new(arena, &paddock__v1__create_sandbox_request__descriptor);
    return e2b_read_create(body, 300, arena, request, err) < 0 ? NULL : &request->base;
}

static const ProtobufCMessage *list(const char *text, pd_arena *arena, pd_error *err)
{
    pd_url_query query = query_of(text, arena);
    Paddock__V1__ListSandboxesRequest *request =
        pd_message_new(arena, &paddock__v1__list_sandboxes_request__descriptor);
    return e2b_read_list(&query, "running,paused", arena, request, err) < 0 ? NULL : &request->base;
}

static void create_carries_every_setting_over(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_message(create("{'templateID':'Base:default','timeout':0,'cpuCount':2,'memoryMB':256,"
                          "'metadata':{'a':'b'},'envVars':{'E2B_SANDBOX':'mine'}}",
                          &arena, NULL),
                   "{'template':'base','timeout':'0s','vcpus':2,'memoryMib':256,'labels':{'a':'b'},"
                   "'env':{'E2B_SANDBOX':'mine','E2B_TEMPLATE_ID':'base'},"
                   "'idVariables':['E2B_SANDBOX_ID'],"
                   "'policy':{'defaultAction':'ACTION_ALLOW'},'ports':{'allPublic':true},"
                   "'lifecycle':{'onTimeout':'TIMEOUT_ACTION_DELETE'}}");
}

static void settings_that_ask_for_nothing_are_taken(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_message(create("{'templateID':'t','autoPause':false,'autoPauseMemory':true,"
                          "'autoResume':{'enabled':false},'network':{},'mcp':{},'secure':true,"
                          "'allow_internet_access':true,'volumeMounts':[]}",
                          &arena, NULL),
                   "{'template':'t','timeout':'300s','idVariables':['E2B_SANDBOX_ID'],"
                   "'env':{'E2B_SANDBOX':'true','E2B_TEMPLATE_ID':'t'},"
                   "'policy':{'defaultAction':'ACTION_ALLOW'},'ports':{'allPublic':true},"
                   "'lifecycle':{'onTimeout':'TIMEOUT_ACTION_DELETE'}}");
}

static void the_lifecycle_carries_over(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"'autoResume':{'enabled':true}",
         "{'onTimeout':'TIMEOUT_ACTION_PAUSE','wakeOnAccess':true}"},
        {"'autoPauseMemory':false", "{'onTimeout':'TIMEOUT_ACTION_PAUSE_DISK_ONLY'}"},
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *body =
            pd_arena_format(&arena, "{'templateID':'t','autoPause':true,%s}", cases[i][0]);
        const Paddock__V1__CreateSandboxRequest *request = (const void *)create(body, &arena, NULL);
        assert_non_null(request);
        assert_message(&request->lifecycle->base, cases[i][1]);
    }
}

static void no_setting_is_ignored(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"'pausedRetentionSeconds':3600", "pausedRetentionSeconds: Paddock does not support"},
        {"'autoPauseMemory':false", "only with autoPause"},
        {"'autoPause':true,'autoPauseMemory':false,'autoResume':{'enabled':true}",
         "without autoResume"},
        {"'network':{'exposeLocalhostPorts':false}",
         "network: exposeLocalhostPorts: Paddock does not support"},
        {"'network':[]", "network: expected an object"},
        {"'iam':{'tokens':{'a':{}}}", "the only tokenType is JWT-SVID"},
        {"'volumeMounts':[{'readOnly':true}]", "unknown field \"readOnly\""},
        {"'auto_pause':true", "unknown field \"auto_pause\""},
        {"'timeout':-1", "timeout: expected a whole number"},
    };
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_null(
            create(pd_arena_format(&arena, "{'templateID':'t',%s}", cases[i][0]), &arena, &err));
        assert_contains(err.message, cases[i][1]);
    }
    assert_null(create("{}", &arena, &err));
    assert_contains(err.message, "templateID is missing");
}

static void list_filters_and_pages_carry_over(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    assert_message(list("metadata=a%252520b%3Dc%252526d%26e%3D1%25252B1&state=paused,paused"
                        "&limit=2&nextToken=abc&template=base&order=asc"
                        "&startedAfter=2030-01-01T01:00:00%2B01:00",
                        &arena, NULL),
                   "{'states':['SANDBOX_STATE_PAUSED'],'labels':{'a b':'c&d','e':'1+1'},"
                   "'pageSize':2,'pageToken':'abc','template':'base','oldestFirst':true,"
                   "'minCreateTime':'2030-01-01T00:00:00Z'}");
    assert_message(list("", &arena, NULL),
                   "{'states':['SANDBOX_STATE_RUNNING','SANDBOX_STATE_PAUSED']}");
    assert_message(list("state=paused&state=running,paused,running", &arena, NULL),
                   "{'states':['SANDBOX_STATE_PAUSED','SANDBOX_STATE_RUNNING']}");
}

static void a_filter_that_is_not_understood_is_refused(void **state)
{
    (void)state;
    static const char *const queries[] = {
        "state=asleep", "order=up", "limit=-1", "startedAfter=today", "metadata=%25zz", "owner=me",
    };
    pd_autoarena pd_arena arena = {0};
    for (size_t i = 0; i < PD_COUNT(queries); i++) {
        pd_error err;
        assert_null(list(queries[i], &arena, &err));
        assert_int_equal(err.code, PD_INVALID_ARGUMENT);
        assert_memory_equal(err.message, queries[i], strcspn(queries[i], "="));
    }
}

static void errors_get_the_status_that_the_sdks_expect(void **state)
{
    (void)state;
    static const struct {
        enum e2b_dialect dialect;
        pd_code code;
        const char *reason;
        const char *body;
    } cases[] = {
        {E2B_CONTROL_PLANE, PD_UNAUTHENTICATED, "", "{'code':401,'message':'m'}"},
        {E2B_CONTROL_PLANE, PD_NOT_FOUND, PD_REASON_SANDBOX_NOT_FOUND,
         "{'code':404,'message':'m'}"},
        {E2B_CONTROL_PLANE, PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY,
         "{'code':503,'message':'m'}"},
        {E2B_ENVD, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED, "{'code':429,'message':'m'}"},
        {E2B_ENVD, PD_RESOURCE_EXHAUSTED, PD_REASON_DISK_FULL, "{'code':507,'message':'m'}"},
        {E2B_ENVD, PD_NOT_FOUND, PD_REASON_FILE_NOT_FOUND, "{'code':404,'message':'m'}"},
        {E2B_ENVD, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
         "{'code':502,'message':'The sandbox was not found','sandboxId':'s?'}"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err;
        pd_error_set(&err, cases[i].code, cases[i].reason, "m");
        pd_auto(json_t) json_t *body = e2b_error_body(cases[i].dialect, &err, "s\xff");
        assert_json(body, cases[i].body);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(create_carries_every_setting_over),
        cmocka_unit_test(settings_that_ask_for_nothing_are_taken),
        cmocka_unit_test(the_lifecycle_carries_over),
        cmocka_unit_test(no_setting_is_ignored),
        cmocka_unit_test(list_filters_and_pages_carry_over),
        cmocka_unit_test(a_filter_that_is_not_understood_is_refused),
        cmocka_unit_test(errors_get_the_status_that_the_sdks_expect),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
