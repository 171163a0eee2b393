/* Both transports, with a server whose tool `wait` is answered only when a test says so. */
#include <sys/socket.h>

#include "common/base/text.h"
#include "common/http/server.h"
#include "common/mcp/headers.h"
#include "common/mcp/http.h"
#include "common/mcp/lines.h"
#include "common/mcp/stdio.h"
#include "tests/unit/quotes.h"
#include "tests/unit/unit.h"

#define META_OF(revision)                                                                          \
    "'_meta':{'" PD_MCP_META("protocolVersion") "':'" revision                                     \
                                                "','" PD_MCP_META("clientCapabilities") "':{}}"
#define META META_OF(PD_MCP_CURRENT)
#define REQUEST(method, params)                                                                    \
    "{'jsonrpc':'2.0','id':1,'method':'" method "','params':{" params "}}"
#define CURRENT_HEADERS(method)                                                                    \
    "MCP-Protocol-Version: " PD_MCP_CURRENT "\r\nMcp-Method: " method "\r\n"

static pd_arena arena;
static pd_buffer heard;
static pd_mcp_request *waiting;
static int cancellations;

static char *quoted(const char *text)
{
    return double_quoted(text, &arena);
}

static void give_up(void *user)
{
    cancellations++;
    pd_mcp_answer(user, json_object());
}

static void list_tools(void *user, pd_mcp_request *request)
{
    (void)user;
    pd_mcp_answer(request, json_pack("{s[{ss s{ss}}]}", "tools", "name", "t", "outputSchema",
                                     "type", "array"));
}

static void call_tool(void *user, pd_mcp_request *request)
{
    (void)user;
    pd_mcp_progress(request, 1, 2, "half");
    pd_mcp_progress(request, 1, 2, "no further");
    if (strcmp(request->tool, "wait") != 0) {
        pd_mcp_answer(request, pd_mcp_text_result(request->tool, false));
        return;
    }
    request->cancelled = give_up;
    request->user = waiting = request;
}

static const pd_mcp_server server = {"mock", NULL, list_tools, call_tool};

static void hear(void *user, const void *line, size_t length)
{
    (void)user;
    pd_buffer_append(&heard, line, length);
}

/* Byte by byte. */
static const char *say(pd_mcp_stdio *connection, const char *message)
{
    pd_buffer_done(&heard);
    for (const char *at = quoted(pd_arena_format(&arena, "%s\r\n", message)); *at; at++)
        pd_mcp_stdio_feed(connection, at, 1);
    return pd_buffer_text(&heard);
}

static void each_era_gets_its_own_answers(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {PD_BYTE_ORDER_MARK REQUEST("ping", ""), "{'jsonrpc':'2.0','id':1,'result':{}}\n"},
        {REQUEST("initialize", "'protocolVersion':'2025-06-18'"), "'protocolVersion':'2025-06-18'"},
        {REQUEST("initialize", "'protocolVersion':'2026-07-28'"), "'protocolVersion':'2025-11-25'"},
        {REQUEST("tools/list", "'cursor':null"), "'result':{'tools':[{'name':'t'}]}"},
        {REQUEST("tools/list", META), "'outputSchema':{'type':'array'}}],'resultType':'complete'"},
        {REQUEST("tools/list", META), "'ttlMs':0,'cacheScope':'private'"},
        {REQUEST("server/discover", META), "'supportedVersions':['2026-07-28','2025-11-25']"},
        {REQUEST("subscriptions/listen", META), "subscriptionId':1},'notifications':{}}}\n{"},
        {REQUEST("tools/call", "'name':'x','_meta':{'progressToken':'p'}"),
         "{'progressToken':'p','progress':1.0,'total':2.0,'message':'half'}}\n{'jsonrpc':'2.0','id'"
         ":1"},
        {REQUEST("server/discover", ""), "-32602"},
        {REQUEST("ping", META), "-32601"},
        {REQUEST("resources/list", ""), "-32601"},
        {REQUEST("tools/list", META_OF("2099-01-01")), "'requested':'2099-01-01'"},
        {REQUEST("tools/call", "'name':'x','arguments':[]"), "-32602"},
        {REQUEST("tools/list", "'cursor':1"), "-32602"},
        {"[" REQUEST("ping", "") "]", "-32600"},
        {"{'jsonrpc':'2.0','id':null,'method':'ping'}", "-32600"},
        {"{'id':1,'method':'ping'}", "'id':1,'error':{'code':-32600"},
        {"{'id':1,'id':2}", "-32700"},
    };
    pd_auto(pd_mcp_stdio) pd_mcp_stdio *connection = pd_mcp_stdio_new(&server, hear, NULL);
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *answer = say(connection, cases[i][0]);
        assert_contains(answer, quoted(cases[i][1]));
    }
    assert_string_equal(say(connection, " "), "");
    assert_string_equal(say(connection, "{'jsonrpc':'2.0','id':1,'result':{}}"), "");
    assert_int_equal(pd_mcp_stdio_open_count(connection), 0);
}

static void a_cancelled_request_gets_no_answer(void **state)
{
    (void)state;
    cancellations = 0;
    pd_mcp_stdio *connection = pd_mcp_stdio_new(&server, hear, NULL);
    say(connection, REQUEST("tools/call", "'name':'wait'"));
    const char *cancel =
        "{'jsonrpc':'2.0','method':'notifications/cancelled','params':{'requestId':1}}";
    assert_string_equal(say(connection, cancel), "");
    assert_int_equal(cancellations, 1);
    for (int i = 0; i < PD_MCP_MAX_OPEN_REQUESTS; i++)
        assert_string_equal(say(connection, REQUEST("tools/call", "'name':'wait'")), "");
    const char *refusal = say(connection, REQUEST("ping", ""));
    assert_contains(refusal, "requests are open already");
    pd_mcp_stdio_free(connection);
    assert_int_equal(cancellations, 1 + PD_MCP_MAX_OPEN_REQUESTS);
}

static void on_exchange(void *user, pd_http_exchange *exchange)
{
    pd_mcp_serve_http(&server, exchange, NULL, user);
}

static void ignore(void *user)
{
    (void)user;
}

/* Sends a request, and reads until the server closes; or hangs up once the tool `wait` has it. */
static const char *post(const char *method, const char *headers, const char *body)
{
    pd_auto(pd_loop) pd_loop *loop = pd_loop_new();
    const pd_http_server_options options = {.head_timeout_ms = 60000,
                                            .idle_timeout_ms = 60000,
                                            .send_timeout_ms = 60000,
                                            .gather_timeout_ms = 60000,
                                            .max_unsent = PD_MIB,
                                            .handler = on_exchange};
    pd_auto(pd_http_server) pd_http_server *http = pd_http_server_new(loop, &options, NULL);
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    pd_http_serve(http, pd_socket_new(loop, ends[0], NULL, ignore, NULL), false, ignore, NULL);
    pd_socket *client = pd_socket_new(loop, ends[1], NULL, ignore, NULL);
    pd_buffer_printf(&client->output,
                     "%s / HTTP/1.1\r\nHost: h\r\nContent-Length: %zu\r\n%s%s"
                     "Content-Type: application/json\r\nAccept: text/event-stream\r\n\r\n%s",
                     method, strlen(body), headers,
                     strstr(body, "wait") ? "" : "Connection: close\r\n", quoted(body));
    for (waiting = NULL; !client->closed && !waiting; pd_loop_turn(loop))
        pd_socket_flush(client);
    const char *answer = pd_arena_strdup(&arena, pd_buffer_text(&client->input));
    pd_socket_free(client);
    for (int before = cancellations; waiting && cancellations == before;)
        pd_loop_turn(loop);
    return answer;
}

static void http_has_its_own_rules(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"", REQUEST("ping", ""), " 200 ", "'result':{}"},
        {"", "{'jsonrpc':'2.0','method':'notifications/initialized'}", " 202 ", ""},
        {"", REQUEST("prompts/list", ""), " 200 ", "-32601"},
        {CURRENT_HEADERS("prompts/list"), REQUEST("prompts/list", META), " 404 ", "-32601"},
        {CURRENT_HEADERS("tools/list"), REQUEST("tools/list", META), " 200 ", "'complete'"},
        {CURRENT_HEADERS("tools/list"), REQUEST("tools/list", ""), " 400 ", "-32602"},
        {CURRENT_HEADERS("tools/call"), REQUEST("tools/list", META), " 400 ", "-32020"},
        {"", REQUEST("tools/list", META), " 400 ", "-32020"},
        {CURRENT_HEADERS("tools/call") "Mcp-Name: y\r\n", REQUEST("tools/call", "'name':'x'," META),
         " 400 ", "-32020"},
        {CURRENT_HEADERS("tools/call") "Mcp-Name: =?base64?eA==?=\r\n",
         REQUEST("tools/call", "'name':'x'," META), " 200 ", "'text':'x'"},
        {"MCP-Protocol-Version: 1999\r\n", REQUEST("ping", ""), " 400 ", "-32022"},
        {"", REQUEST("tools/call", "'name':'x','_meta':{'progressToken':1}"), "text/event-stream",
         "event: message\ndata: {'jsonrpc':'2.0','id':1,'result'"},
        {"Origin: http://localhost.example\r\n", REQUEST("ping", ""), " 403 ", "web pages"},
        {"Origin: null\r\n", REQUEST("ping", ""), " 403 ", "web pages"},
        {"Origin: http://[::1]:80\r\n", REQUEST("ping", ""), " 200 ", "'result'"},
        {"Content-Type: text/plain\r\n", REQUEST("ping", ""), " 415 ", "application/json"},
        {"", "{", " 400 ", "-32700"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        const char *answer = post("POST", cases[i][0], cases[i][1]);
        assert_contains(answer, cases[i][2]);
        assert_contains(answer, quoted(cases[i][3]));
    }
    assert_contains(post("GET", "", ""), " 405 ");
    cancellations = 0;
    assert_string_equal(post("POST", "", REQUEST("tools/call", "'name':'wait'")), "");
    assert_int_equal(cancellations, 1);
}

static void note_message(void *user, const char *text, size_t length)
{
    (void)user;
    pd_buffer_printf(&heard, "[%.*s]", text ? (int)length : 4, text ? text : "huge");
}

static void events_are_read_wherever_they_are_cut(void **state)
{
    (void)state;
    const char *stream =
        ": hi\r\nid: 1\r\ndata:\r\n\r\nevent: message\rdata:a\r\ndata:b\n\r\ndata:cut";
    for (size_t cut = 1; cut < strlen(stream); cut++) {
        pd_mcp_lines lines = {note_message, .are_events = true};
        pd_buffer_done(&heard);
        pd_mcp_lines_feed(&lines, stream, cut);
        pd_mcp_lines_feed(&lines, stream + cut, strlen(stream) - cut);
        pd_mcp_lines_done(&lines);
        assert_string_equal(pd_buffer_text(&heard), "[a\nb\n]");
    }
}

static void a_huge_line_is_skipped_and_told_once(void **state)
{
    (void)state;
    pd_mcp_lines lines = {note_message};
    char *piece = memset(pd_arena_alloc(&arena, PD_MIB), 'x', PD_MIB);
    pd_buffer_done(&heard);
    for (int i = 0; i < 10; i++)
        pd_mcp_lines_feed(&lines, piece, PD_MIB);
    pd_mcp_lines_feed(&lines, "\nlast", 5);
    pd_mcp_lines_feed(&lines, NULL, 0);
    assert_string_equal(pd_buffer_text(&heard), "[huge][last]");
}

static void values_are_encoded_as_in_the_specification(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"us-west1", "us-west1"},
        {" padded ", "=?base64?IHBhZGRlZCA=?="},
        {"line1\nline2", "=?base64?bGluZTEKbGluZTI=?="},
        {"=?base64?literal?=", "=?base64?PT9iYXNlNjQ/bGl0ZXJhbD89?="},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        assert_string_equal(pd_mcp_header_encode(cases[i][0], &arena), cases[i][1]);
        assert_string_equal(pd_mcp_header_decode(cases[i][1], &arena), cases[i][0]);
    }
    assert_null(pd_mcp_header_decode("=?base64?YQBi?=", &arena));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_era_gets_its_own_answers),
        cmocka_unit_test(a_cancelled_request_gets_no_answer),
        cmocka_unit_test(http_has_its_own_rules),
        cmocka_unit_test(events_are_read_wherever_they_are_cut),
        cmocka_unit_test(a_huge_line_is_skipped_and_told_once),
        cmocka_unit_test(values_are_encoded_as_in_the_specification),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    pd_buffer_done(&heard);
    pd_arena_done(&arena);
    return failed;
}
