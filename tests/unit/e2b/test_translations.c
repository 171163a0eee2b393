/* envd's calls to native ones and back, for what a real guest seldom or never sends. */
#include "common/message/message.h"
#include "services/api-gateway/e2b/envd/rpc.h"
#include "tests/unit/e2b/forms.h"
#include "tests/unit/unit.h"

#define START "/process.Process/Start"
#define STAT "/filesystem.Filesystem/Stat"

struct fixture {
    pd_loop *loop;
    pd_arena arena;
    pd_stream *sdk;
    struct e2b_translation translation;
    pd_error err;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = pd_new(struct fixture);
    fixture->loop = pd_loop_new();
    fixture->translation = (struct e2b_translation){"box", "root", .arena = &fixture->arena};
    pd_stream_pair(fixture->loop, &fixture->sdk, &fixture->translation.client);
    return 0;
}

static int tear_down(void **state)
{
    pd_autofree struct fixture *fixture = *state;
    pd_stream_close(fixture->sdk, NULL);
    pd_stream_close(fixture->translation.client, NULL);
    pd_loop_free(fixture->loop);
    pd_arena_done(&fixture->arena);
    return 0;
}

static void *message_of(struct fixture *fixture, const ProtobufCMessageDescriptor *type,
                        const char *text)
{
    pd_auto(json_t) json_t *value = quoted_json(text);
    void *message = NULL;
    assert_ok(pd_json_to_message(type, value, PD_JSON_REFUSE_UNKNOWN, &fixture->arena, &message,
                                 &fixture->err),
              &fixture->err);
    return message;
}

/* The native request, or NULL. */
static ProtobufCMessage *request(struct fixture *fixture, const char *path, const char *text)
{
    const struct e2b_rpc *rpc = e2b_rpc_find(path);
    ProtobufCMessage *native = pd_message_new(&fixture->arena, rpc->native->request);
    const void *given = message_of(fixture, rpc->request, text);
    return rpc->translate_request(&fixture->translation, given, native, &fixture->err) < 0 ? NULL
                                                                                           : native;
}

/* The list of what the SDK receives for a native response, and then any error's code. */
static void expect_response(struct fixture *fixture, const char *path, const char *text,
                            const char *expected)
{
    const struct e2b_rpc *rpc = e2b_rpc_find(path);
    const void *native = message_of(fixture, rpc->native->response, text);
    int result = rpc->translate_response(&fixture->translation, native, &fixture->err);
    pd_auto(json_t) json_t *received = json_array();
    ProtobufCMessage *message;
    while (pd_stream_receive(fixture->sdk, rpc->response, &fixture->arena, &message) ==
           PD_STREAM_MESSAGE)
        json_array_append_new(received, pd_json_from_message(message, 0));
    if (result < 0)
        json_array_append_new(received, json_string(pd_code_name(fixture->err.code)));
    assert_json(received, expected);
}

static void start_asks_for_the_behaviour_of_envd(void **state)
{
    struct fixture *fixture = *state;
    assert_message(request(fixture, START, "{'process':{'cmd':'a'},'stdin':false}"),
                   "{'sandboxId':'box','command':{'argv':['YQ=='],'user':'root',"
                   "'waitForOutputEnd':true}}");
    fixture->translation.timeout_ms = 1500;
    assert_message(request(fixture, START, "{'process':{'cmd':'a'},'tag':'t'}"),
                   "{'sandboxId':'box','command':{'argv':['YQ=='],'user':'root','tag':'t',"
                   "'openStdin':true,'timeout':'1.500s','waitForOutputEnd':true}}");
}

static void only_a_kill_reaches_descendants(void **state)
{
    const char *path = "/process.Process/SendSignal";
    assert_message(request(*state, path, "{'process':{'pid':7},'signal':'SIGNAL_SIGKILL'}"),
                   "{'sandboxId':'box','process':{'pid':7},'signal':9}");
    assert_message(request(*state, path, "{'process':{'tag':'t'},'signal':'SIGNAL_SIGTERM'}"),
                   "{'sandboxId':'box','process':{'tag':'t'},'signal':15,'mainOnly':true}");
}

static void streamed_input_names_its_process_once(void **state)
{
    struct fixture *fixture = *state;
    const char *path = "/process.Process/StreamInput";
    assert_null(request(fixture, path, "{'keepalive':{}}"));
    fixture->translation.requested = true;
    assert_message(request(fixture, path, "{'keepalive':{}}"), "{}");
    assert_null(request(fixture, path, "{'start':{'process':{'pid':8}}}"));
}

static void exits_read_as_those_of_envd(void **state)
{
    expect_response(*state, START, "{'event':{'exited':{}}}",
                    "[{'event':{'end':{'exited':true,'status':'exit status 0'}}}]");
    expect_response(*state, START,
                    "{'event':{'exited':{'code':137,'signal':9,'outOfMemory':true}}}",
                    "[{'event':{'end':{'exitCode':-1,'status':'signal: killed',"
                    "'error':'signal: killed (out of memory)'}}}]");
    expect_response(*state, START, "{'event':{'exited':{'signal':-5}}}",
                    "[{'event':{'end':{'exitCode':-1,'status':'signal: signal -5',"
                    "'error':'signal: signal -5'}}}]");
    expect_response(*state, START, "{'event':{'exited':{'timedOut':true}}}",
                    "['deadline_exceeded']");
}

static void lost_output_and_lost_changes_are_reported(void **state)
{
    /* "\n[paddock: this reader fell behind and missed 5 bytes of output]\n" */
    expect_response(*state, START, "{'event':{'missedBytes':5}}",
                    "[{'event':{'data':{'stderr':'CltwYWRkb2NrOiB0aGlzIHJlYWRlciBmZWxsIGJlaGluZCBh"
                    "bmQgbWlzc2VkIDUgYnl0ZXMgb2Ygb3V0cHV0XQo='}}}]");
    expect_response(*state, "/filesystem.Filesystem/WatchDir",
                    "{'events':[{'type':'FILE_EVENT_TYPE_MOVED','path':'YQ=='},"
                    "{'type':'FILE_EVENT_TYPE_OVERFLOW'}]}",
                    "[{'start':{}},{'filesystem':{'name':'a','type':'EVENT_TYPE_RENAME'}},"
                    "'data_loss']");
}

static void an_entry_shows_only_text_and_its_own_metadata(void **state)
{
    /* The path is "/a/", a byte that is not UTF-8, and a NUL. */
    expect_response(*state, STAT,
                    "{'file':{'path':'L2Ev/wA=','type':'FILE_TYPE_REGULAR','mode':2537,"
                    "'attributes':{'e2b.k':'v','other':'x'}}}",
                    "[{'entry':{'name':'?\?','path':'/a/?\?','type':'FILE_TYPE_FILE','mode':489,"
                    "'permissions':'-rwxr-x--x','metadata':{'k':'v'}}}]");
}

static void a_guest_may_leave_anything_out(void **state)
{
    expect_response(*state, START, "{}", "[]");
    expect_response(*state, STAT, "{}", "['internal']");
    expect_response(*state, STAT, "{'file':{}}", "[{'entry':{'permissions':'----------'}}]");
    expect_response(*state, "/process.Process/List", "{'processes':[{},{'command':{}}]}",
                    "[{'processes':[{},{}]}]");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(start_asks_for_the_behaviour_of_envd),
        TEST(only_a_kill_reaches_descendants),
        TEST(streamed_input_names_its_process_once),
        TEST(exits_read_as_those_of_envd),
        TEST(lost_output_and_lost_changes_are_reported),
        TEST(an_entry_shows_only_text_and_its_own_metadata),
        TEST(a_guest_may_leave_anything_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
