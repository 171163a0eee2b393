/* A call of one of Paddock's own MCP tools: a line with its name, its arguments, and after each
 * "%%" a response of the API's, which a guest may have written. The call must end, with an answer
 * that is JSON. */
#include "common/toolbox/toolbox.h"
#include "common/mcp/stdio.h"
#include "tests/fuzz/support/messages.h"
#include "tests/fuzz/support/wire.h"

struct scene {
    pd_toolbox box; /* first, as it is the writer's `user` too */
    fuzz_bytes responses;
    pd_arena *arena;
    bool has_asked;
    size_t answers;
};

static pd_stream *open_call(void *user, const pd_method *method)
{
    struct scene *scene = user;
    scene->has_asked = true;
    pd_stream *caller, *callee;
    pd_stream_pair(fuzz_loop(), &caller, &callee);
    while (scene->responses.length > 0) {
        const void *response =
            fuzz_message(method->response, fuzz_part(&scene->responses), scene->arena);
        if (!response)
            break;
        pd_stream_send(callee, response);
    }
    pd_stream_close(callee, NULL);
    return caller;
}

static void hear(void *user, const void *line, size_t length)
{
    pd_auto(json_t) json_t *message = json_loadb(line, length, JSON_ALLOW_NUL, NULL);
    require(json_object_get(message, "result") || json_object_get(message, "error"));
    ((struct scene *)user)->answers++;
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    const char *name = fuzz_line(&input, arena);
    pd_auto(json_t) json_t *arguments = fuzz_json(fuzz_part(&input));
    pd_auto(json_t) json_t *call =
        json_pack("{ss si ss s{ss sO}}", "jsonrpc", "2.0", "id", 1, "method", "tools/call",
                  "params", "name", name, "arguments", arguments);
    if (!call)
        return false;
    pd_autobuffer pd_buffer line = {0};
    pd_json_print(call, 0, &line);
    pd_buffer_append_text(&line, "\n");
    struct scene scene = {{open_call, &scene}, input, arena};
    pd_mcp_stdio *connection = pd_mcp_stdio_new(&pd_toolbox_server, hear, &scene);
    pd_mcp_stdio_feed(connection, line.data, line.length);
    fuzz_settle();
    require(scene.answers == 1 && scene.box.open_count == 0);
    pd_mcp_stdio_free(connection);
    fuzz_settle();
    return scene.has_asked;
}

FUZZ_PART("toolbox", fuzz_one)
