/* MCP: a client's messages over stdio or HTTP, a server's stream of events, and the headers that
 * repeat parts of a message. */
#include "common/mcp/headers.h"
#include "common/mcp/http.h"
#include "common/mcp/lines.h"
#include "common/mcp/stdio.h"
#include "tests/fuzz/support/messages.h"
#include "tests/fuzz/support/wire.h"

static void give_up(void *request)
{
    pd_mcp_answer(request, json_object());
}

static void list_tools(void *user, pd_mcp_request *request)
{
    (void)user;
    pd_mcp_answer(request, json_pack("{s[{ss s{ss}}]}", "tools", "name", "t", "outputSchema",
                                     "type", "array"));
}

/* The tool "wait" is answered only when it is cancelled. */
static void call_tool(void *user, pd_mcp_request *request)
{
    (void)user;
    require(request->tool && json_is_object(request->arguments));
    pd_mcp_progress(request, 1, 2, request->tool);
    if (strcmp(request->tool, "wait") == 0) {
        request->cancelled = give_up;
        request->user = request;
    } else if (strcmp(request->tool, "echo") == 0) {
        pd_mcp_answer(request, pd_mcp_text_result(request->tool, false));
    } else {
        pd_mcp_refuse(request, PD_MCP_INVALID_PARAMS, "there is no tool %s", request->tool);
    }
}

static const pd_mcp_server server = {"fuzz", NULL, list_tools, call_tool};

static void hear(void *transcript, const void *line, size_t length)
{
    require(memchr(line, '\n', length) == (const char *)line + length - 1);
    pd_auto(json_t) json_t *message = fuzz_json((fuzz_bytes){line, length});
    require(pd_text_equal(pd_mcp_string(message, "jsonrpc"), "2.0"));
    require(!!json_object_get(message, "result") + !!json_object_get(message, "error") +
                !!json_object_get(message, "method") ==
            1);
    pd_buffer_append(transcript, line, length);
}

static void talk(fuzz_bytes input, bool whole, pd_buffer *transcript)
{
    pd_auto(pd_mcp_stdio) pd_mcp_stdio *connection = pd_mcp_stdio_new(&server, hear, transcript);
    for (fuzz_bytes piece = {NULL, 1}; piece.length > 0;) {
        piece = fuzz_piece(&input, whole);
        pd_mcp_stdio_feed(connection, piece.data, piece.length);
        require(pd_mcp_stdio_open_count(connection) <= PD_MCP_MAX_OPEN_REQUESTS);
    }
}

static bool stdio(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_autobuffer pd_buffer whole = {0}, cut = {0};
    talk(input, true, &whole);
    talk(input, false, &cut);
    require(fuzz_equal(fuzz_view(&whole), fuzz_view(&cut)));
    return fuzz_holds(fuzz_view(&whole), "\"result\":");
}

static void count_down(void *open)
{
    --*(int *)open;
}

static void serve(void *open, pd_http_exchange *exchange)
{
    ++*(int *)open;
    pd_mcp_serve_http(&server, exchange, count_down, open);
}

/* The request's line and headers, and after "%%" its body, whose length is added. */
static bool http(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_autobuffer pd_buffer request = fuzz_buffer(fuzz_part(&input)), output = {0};
    pd_buffer_printf(&request, "\r\nContent-Length: %zu\r\n\r\n", input.length);
    pd_buffer_append(&request, input.data, input.length);
    int open = 0;
    fuzz_serve_http(serve, &open, fuzz_view(&request), true, &output);
    require(open == 0);
    return fuzz_holds(fuzz_view(&output), "\"result\":");
}

static void note_event(void *transcript, const char *text, size_t length)
{
    pd_buffer_printf(transcript, "%zu:", length);
    pd_buffer_append(transcript, text, length);
}

static void split(fuzz_bytes input, bool whole, pd_buffer *transcript)
{
    pd_cleanup(pd_mcp_lines_done) pd_mcp_lines lines = {note_event, transcript, true};
    for (fuzz_bytes piece = {NULL, 1}; piece.length > 0;) {
        piece = fuzz_piece(&input, whole);
        pd_mcp_lines_feed(&lines, piece.data, piece.length);
    }
}

static bool events(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    pd_autobuffer pd_buffer whole = {0}, cut = {0};
    split(input, true, &whole);
    split(input, false, &cut);
    require(fuzz_equal(fuzz_view(&whole), fuzz_view(&cut)));
    return whole.length > 0;
}

static bool header(fuzz_bytes input, pd_arena *arena)
{
    const char *text = fuzz_text(input, arena), *encoded = pd_mcp_header_encode(text, arena);
    require(fuzz_is_one_line(encoded) && pd_text_equal(pd_mcp_header_decode(encoded, arena), text));
    const char *decoded = pd_mcp_header_decode(text, arena);
    for (const char *at = text; decoded && decoded != text && *at; at++)
        require(*at > ' ' && *at <= '~'); /* or a proxy that routes by it could read another name */
    return decoded;
}

/* A tool's input schema, and after "%%" a call's arguments. */
static bool mirror(fuzz_bytes input, pd_arena *arena)
{
    pd_auto(json_t) json_t *schema = fuzz_json(fuzz_part(&input));
    pd_auto(json_t) json_t *arguments = fuzz_json(input);
    pd_autobuffer pd_buffer headers = {0};
    pd_error err = {0};
    if (!schema)
        return false;
    if (pd_mcp_mirror_arguments(schema, arguments, &headers, arena, &err) < 0)
        return fuzz_refused(&err);
    pd_buffer_append(&headers, &(pd_http_header){0}, sizeof(pd_http_header));
    fuzz_require_fields((const pd_http_header *)headers.data, NULL);
    pd_mcp_unmark(schema);
    pd_buffer_truncate(&headers, 0);
    require(pd_mcp_mirror_arguments(schema, arguments, &headers, arena, NULL) == 0 &&
            !headers.length);
    return true;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    static const fuzz_mode modes[] = {{"stdio", stdio},   {"http", http},     {"events", events},
                                      {"header", header}, {"mirror", mirror}, {0}};
    return fuzz_choose(modes, input, arena);
}

FUZZ_PART("mcp", fuzz_one)
