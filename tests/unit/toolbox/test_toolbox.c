/* The tools against an API that the test plays, with sandboxes that do not keep to the rules. */
#include "common/mcp/stdio.h"
#include "common/message/message.h"
#include "common/toolbox/excerpt.h"
#include "common/toolbox/toolbox.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

enum { MAX_CALLS = 4 };

static struct {
    pd_loop *loop;
    pd_toolbox tools;
    pd_mcp_stdio *connection;
    pd_arena arena;
    pd_buffer output;
    size_t count;
    const pd_method *methods[MAX_CALLS];
    pd_stream *calls[MAX_CALLS];
} api;

static pd_stream *open_call(void *user, const pd_method *method)
{
    (void)user;
    pd_stream *caller;
    assert_true(api.count < MAX_CALLS);
    api.methods[api.count] = method;
    pd_stream_pair(api.loop, &caller, &api.calls[api.count++]);
    return caller;
}

static void keep(void *user, const void *line, size_t length)
{
    (void)user;
    pd_buffer_append(&api.output, line, length);
}

static void feed(const char *json)
{
    const char *line = double_quoted(pd_arena_format(&api.arena, "%s\n", json), &api.arena);
    pd_mcp_stdio_feed(api.connection, line, strlen(line));
}

static void call(const char *tool, const char *arguments)
{
    pd_buffer_truncate(&api.output, 0);
    feed(pd_arena_format(
        &api.arena,
        "{'jsonrpc':'2.0','id':1,'method':'tools/call','params':{'name':'%s','arguments':{%s}}}",
        tool, arguments));
}

static void expect_request(size_t index, const char *name, const char *part)
{
    while (api.count <= index)
        pd_loop_turn(api.loop);
    assert_string_equal(api.methods[index]->name, name);
    ProtobufCMessage *request;
    assert_int_equal(
        pd_stream_receive(api.calls[index], api.methods[index]->request, &api.arena, &request),
        PD_STREAM_MESSAGE);
    pd_autobuffer pd_buffer text = {0};
    pd_json_encode(request, 0, &text);
    assert_contains(single_quoted(pd_buffer_text(&text), &api.arena), part);
}

static void reply(size_t index, const char *json)
{
    ProtobufCMessage *response;
    pd_error err;
    assert_ok(pd_json_decode(api.methods[index]->response, double_quoted(json, &api.arena),
                             strlen(json), PD_JSON_REFUSE_UNKNOWN, &api.arena, &response, &err),
              &err);
    pd_stream_send(api.calls[index], response);
}

static void end_call(size_t index)
{
    pd_stream_close(pd_take(api.calls[index]), NULL);
}

static const char *answer(void)
{
    while (api.tools.open_count > 0)
        pd_loop_turn(api.loop);
    return single_quoted(pd_buffer_text(&api.output), &api.arena);
}

static void a_bad_argument_is_explained_and_calls_nothing(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        {"run_command", "'sandbox_id':'s'", "command is missing"},
        {"run_command", "'sandbox_id':'s','command':null", "command is missing"},
        {"run_command", "'sandbox_id':'s','cmd':'ls'",
         "no argument 'cmd'; this tool takes sandbox_id, command"},
        {"run_command", "'sandbox_id':'s','command':['ls']", "command must be a string"},
        {"run_command", "'sandbox_id':'s','command':'ls','env':{'A':1}",
         "whose values are strings"},
        {"run_command", "'sandbox_id':'s','command':'ls','background':'yes'", "true or false"},
        {"run_command", "'sandbox_id':'s','command':'ls','background':true,'stdin':'x'",
         "no stdin"},
        {"fork_sandbox", "'sandbox_id':'s','count':1.5", "whole number from 1 to 100"},
        {"fork_sandbox", "'sandbox_id':'s','count':-1", "whole number from 1 to 100"},
        {"fork_sandbox", "'sandbox_id':'s','count':1e300", "whole number from 1 to 100"},
        {"create_sandbox", "'allow':'a.test'", "a list of strings"},
        {"write_file", "'sandbox_id':'s','path':'p','content':'%','base64':true", "base64"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        call(cases[i][0], cases[i][1]);
        assert_contains(answer(), cases[i][2]);
        assert_contains(answer(), "'isError':true");
    }
    assert_int_equal(api.count, 0);
}

static void a_new_sandbox_has_a_timeout_and_wakes(void **state)
{
    (void)state;
    call("create_sandbox", "'vcpus':2.0,'image':null,'allow':['a.test','db.test:5432']");
    expect_request(
        0, "CreateSandbox",
        "{'vcpus':2,'timeout':'3600s','lifecycle':{'wakeOnAccess':true},'policy':{'rules':"
        "[{'hosts':['a.test']},{'hosts':['db.test'],'ports':['5432']}]}}");
    reply(0, "{'sandbox':{'id':'s','state':'SANDBOX_STATE_RUNNING'},'accessToken':'hidden'}");
    end_call(0);
    assert_contains(answer(), "'structuredContent':{'sandbox_id':'s','state':'running'}");
    assert_null(strstr(answer(), "hidden"));
}

static void a_command_that_is_cancelled_before_it_starts_is_killed_once_it_has(void **state)
{
    (void)state;
    call("run_command", "'sandbox_id':'s','command':'sleep 9','stdin':'unsent'");
    feed("{'jsonrpc':'2.0','method':'notifications/cancelled','params':{'requestId':1}}");
    reply(0, "{'event':{'started':{'pid':7}}}");
    expect_request(1, "SignalProcess", "'process':{'pid':7},'signal':9");
    /* The sandbox never says that it has ended. */
    end_call(1);
    assert_string_equal(answer(), "");
    assert_non_null(pd_stream_status(api.calls[0]));
}

static void a_command_without_an_exit_has_failed(void **state)
{
    (void)state;
    call("run_command", "'sandbox_id':'s','command':'true'");
    reply(0, "{}");
    end_call(0);
    assert_contains(answer(), "did not say how the command ended");
}

static void a_sandbox_cannot_send_more_than_was_asked(void **state)
{
    (void)state;
    call("read_file", "'sandbox_id':'s','path':'p','length':2");
    reply(0, "{'data':'YWJjZGVm'}");
    assert_contains(answer(), "'content':'ab','next_offset':2");
    call("list_files", "'sandbox_id':'s','path':'p'");
    for (int i = 0; i < 1001; i++)
        reply(1, "{'files':[{'path':'/w=='}]}");
    assert_contains(answer(), "{'path':'?'}],'truncated':true");
}

static void an_excerpt_is_the_start_and_the_end_however_it_was_cut(void **state)
{
    (void)state;
    static uint8_t all[100000];
    uint64_t seed = 3;
    for (size_t i = 0; i < sizeof all; i++)
        all[i] = (uint8_t)('a' + next_random(&seed) % 26);
    const size_t kept = EXCERPT_HEAD + EXCERPT_TAIL;
    const size_t lengths[] = {0, 1, EXCERPT_HEAD, kept, kept + 1, kept + EXCERPT_TAIL, sizeof all};
    for (size_t i = 0; i < PD_COUNT(lengths); i++) {
        excerpt *output = pd_arena_new(&api.arena, excerpt);
        size_t length = lengths[i];
        for (size_t at = 0, size; at < length; at += size) {
            size = next_random(&seed) % 40000;
            excerpt_add(output, all + at, size = PD_MIN(size, length - at));
        }
        pd_auto(json_t) json_t *shown = excerpt_show(output);
        assert_string_equal(json_string_value(shown),
                            length <= kept
                                ? pd_arena_copy(&api.arena, all, length)
                                : pd_arena_format(&api.arena, "%.*s\n[%zu bytes left out]\n%.*s",
                                                  (int)EXCERPT_HEAD, all, length - kept,
                                                  (int)EXCERPT_TAIL, all + length - EXCERPT_TAIL));
    }
}

static int setup(void **state)
{
    (void)state;
    memset(&api, 0, sizeof api);
    api.loop = pd_loop_new();
    api.tools.open = open_call;
    api.connection = pd_mcp_stdio_new(&pd_toolbox_server, keep, &api.tools);
    return 0;
}

static int teardown(void **state)
{
    (void)state;
    pd_mcp_stdio_free(api.connection);
    for (size_t i = 0; i < api.count; i++)
        pd_stream_cancel(api.calls[i]);
    pd_loop_free(api.loop);
    pd_buffer_done(&api.output);
    pd_arena_done(&api.arena);
    return 0;
}

#define api_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        api_test(a_bad_argument_is_explained_and_calls_nothing),
        api_test(a_new_sandbox_has_a_timeout_and_wakes),
        api_test(a_command_that_is_cancelled_before_it_starts_is_killed_once_it_has),
        api_test(a_command_without_an_exit_has_failed),
        api_test(a_sandbox_cannot_send_more_than_was_asked),
        api_test(an_excerpt_is_the_start_and_the_end_however_it_was_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
