#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"
#include "common/mcp/incoming.h"

#define MAX_ID_BYTES 256
#define DISCOVERY_TTL_MS 3600000

static pd_mcp_incoming *incoming_of(pd_mcp_request *request)
{
    return PD_CONTAINER(request, pd_mcp_incoming, request);
}

static json_t *meta_of(const pd_mcp_incoming *incoming)
{
    return json_object_get(incoming->params, "_meta");
}

static json_t *describe(const pd_mcp_server *server)
{
    return json_pack("{ss ss}", "name", server->name, "version", PADDOCK_VERSION);
}

static json_t *revisions(void)
{
    return json_pack("[s s]", PD_MCP_CURRENT, PD_MCP_PREVIOUS);
}

static void finish(pd_mcp_incoming *incoming, json_t *taken)
{
    pd_auto(json_t) json_t *response = taken;
    incoming->transport->finish(incoming, response);
}

static void stamp(const pd_mcp_incoming *incoming, json_t *result)
{
    json_object_set_new(result, "resultType", json_string("complete"));
    if (!json_is_object(json_object_get(result, "_meta")))
        json_object_set_new(result, "_meta", json_object());
    json_object_set_new(json_object_get(result, "_meta"), PD_MCP_META("serverInfo"),
                        describe(incoming->server));
    if (pd_text_equal(incoming->method, "tools/list"))
        json_object_update_missing_new(result,
                                       json_pack("{si ss}", "ttlMs", 0, "cacheScope", "private"));
}

/* The earlier revisions take only an object as structured content. Its text is there as well. */
static void fit_to_handshake_era(json_t *result)
{
    json_object_del(result, "resultType");
    if (!json_is_object(json_object_get(result, "structuredContent")))
        json_object_del(result, "structuredContent");
    size_t i;
    json_t *tool;
    json_array_foreach (json_object_get(result, "tools"), i, tool)
        if (!pd_text_equal(pd_mcp_string(json_object_get(tool, "outputSchema"), "type"), "object"))
            json_object_del(tool, "outputSchema");
}

void pd_mcp_answer(pd_mcp_request *request, json_t *result)
{
    pd_mcp_incoming *incoming = incoming_of(request);
    if (incoming->revision)
        stamp(incoming, result);
    else
        fit_to_handshake_era(result);
    finish(incoming,
           json_pack("{ss sO so}", "jsonrpc", "2.0", "id", incoming->id, "result", result));
}

void pd_mcp_refuse(pd_mcp_request *request, int code, const char *format, ...)
{
    char text[sizeof((pd_error *)NULL)->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pd_mcp_incoming *incoming = incoming_of(request);
    finish(incoming, pd_mcp_error_message(incoming->id, code, text));
}

void pd_mcp_progress(pd_mcp_request *request, double progress, double total, const char *message)
{
    pd_mcp_incoming *incoming = incoming_of(request);
    if (!request->wants_progress || incoming->is_cancelled ||
        (incoming->has_progressed && progress <= incoming->progress))
        return;
    incoming->has_progressed = true;
    incoming->progress = progress;
    json_t *params = json_pack("{sO sf so* so*}", "progressToken",
                               json_object_get(meta_of(incoming), "progressToken"), "progress",
                               progress, "total", total > 0 ? json_real(total) : NULL, "message",
                               message ? pd_json_text(message, strlen(message)) : NULL);
    pd_auto(json_t) json_t *notification = pd_mcp_message(NULL, "notifications/progress", params);
    incoming->transport->notify(incoming, notification);
}

void pd_mcp_incoming_reject(pd_mcp_incoming *incoming, int code, const char *why)
{
    incoming->fault = code;
    finish(incoming, pd_mcp_error_message(incoming->id, code, why));
}

void pd_mcp_incoming_reject_revision(pd_mcp_incoming *incoming, const char *revision)
{
    incoming->fault = PD_MCP_UNSUPPORTED_VERSION;
    json_t *response = pd_mcp_error_message(incoming->id, incoming->fault,
                                            "this server speaks MCP " PD_MCP_CURRENT
                                            ", and " PD_MCP_PREVIOUS " after `initialize`");
    json_object_set_new(json_object_get(response, "error"), "data",
                        json_pack("{so so}", "supported", revisions(), "requested",
                                  pd_json_text(revision, strnlen(revision, MAX_ID_BYTES))));
    finish(incoming, response);
}

static bool is_id(const json_t *value)
{
    return json_is_integer(value) ||
           (json_is_string(value) && json_string_length(value) <= MAX_ID_BYTES);
}

/* What is wrong with it as JSON-RPC, or NULL. */
static const char *take_apart(pd_mcp_incoming *incoming)
{
    json_t *message = incoming->message;
    json_t *id = json_object_get(message, "id");
    if (!json_is_object(message))
        return "send one JSON object; batches are not supported";
    if (is_id(id))
        incoming->id = id;
    if (!pd_text_equal(pd_mcp_string(message, "jsonrpc"), "2.0"))
        return "`jsonrpc` must be \"2.0\"";
    if (!json_object_get(message, "method") &&
        (json_object_get(message, "result") || json_object_get(message, "error")))
        return NULL;
    if (id && !incoming->id)
        return "`id` must be an integer, or a string of up to 256 bytes";
    if (!(incoming->method = pd_mcp_string(message, "method")))
        return "`method` must be a string";
    incoming->params = json_object_get(message, "params");
    if (incoming->params && !json_is_object(incoming->params) && !json_is_null(incoming->params))
        return "`params` must be an object";
    incoming->revision = pd_mcp_string(meta_of(incoming), PD_MCP_META("protocolVersion"));
    return NULL;
}

bool pd_mcp_incoming_read(pd_mcp_incoming *incoming, const void *text, size_t length)
{
    pd_error err;
    if (pd_json_parse(text, length, &incoming->message, &err) < 0) {
        pd_mcp_incoming_reject(incoming, PD_MCP_PARSE_ERROR, err.message);
        return false;
    }
    const char *fault = take_apart(incoming);
    if (fault)
        pd_mcp_incoming_reject(incoming, PD_MCP_INVALID_REQUEST, fault);
    return !fault;
}

static json_t *introduce(const pd_mcp_server *server)
{
    return json_pack("{s{s{}} ss*}", "capabilities", "tools", "instructions", server->instructions);
}

static void discover(pd_mcp_incoming *incoming)
{
    json_t *result = introduce(incoming->server);
    json_object_update_new(result, json_pack("{so si ss}", "supportedVersions", revisions(),
                                             "ttlMs", DISCOVERY_TTL_MS, "cacheScope", "private"));
    pd_mcp_answer(&incoming->request, result);
}

static void initialize(pd_mcp_incoming *incoming)
{
    const char *asked = pd_mcp_string(incoming->params, "protocolVersion");
    if (!asked) {
        pd_mcp_incoming_reject(incoming, PD_MCP_INVALID_PARAMS, "`protocolVersion` is missing");
        return;
    }
    json_t *result = introduce(incoming->server);
    json_object_update_new(result,
                           json_pack("{ss so}", "protocolVersion",
                                     pd_mcp_is_handshake_revision(asked) ? asked : PD_MCP_PREVIOUS,
                                     "serverInfo", describe(incoming->server)));
    pd_mcp_answer(&incoming->request, result);
}

static void ping(pd_mcp_incoming *incoming)
{
    pd_mcp_answer(&incoming->request, json_object());
}

/* Null counts as absent, as some clients write it so. */
static json_t *parameter(const pd_mcp_incoming *incoming, const char *name)
{
    json_t *value = json_object_get(incoming->params, name);
    return json_is_null(value) ? NULL : value;
}

static void list_tools(pd_mcp_incoming *incoming)
{
    const json_t *cursor = parameter(incoming, "cursor");
    incoming->request.cursor = json_string_value(cursor);
    if (cursor && !json_is_string(cursor))
        pd_mcp_incoming_reject(incoming, PD_MCP_INVALID_PARAMS, "`cursor` must be a string");
    else
        incoming->server->list_tools(incoming->user, &incoming->request);
}

static void call_tool(pd_mcp_incoming *incoming)
{
    pd_mcp_request *request = &incoming->request;
    request->tool = pd_mcp_string(incoming->params, "name");
    if (request->tool && !parameter(incoming, "arguments"))
        json_object_set_new(incoming->params, "arguments", json_object());
    request->arguments = parameter(incoming, "arguments");
    request->wants_progress = is_id(json_object_get(meta_of(incoming), "progressToken"));
    if (request->tool && json_is_object(request->arguments))
        incoming->server->call_tool(incoming->user, request);
    else
        pd_mcp_incoming_reject(incoming, PD_MCP_INVALID_PARAMS,
                               "`name` must be a string, and `arguments` an object");
}

/* Nothing here announces changes, so a subscription is granted nothing and ends at once. */
static void listen_to_nothing(pd_mcp_incoming *incoming)
{
    pd_auto(json_t) json_t *meta = json_pack("{sO}", PD_MCP_META("subscriptionId"), incoming->id);
    pd_auto(json_t) json_t *granted =
        pd_mcp_message(NULL, "notifications/subscriptions/acknowledged",
                       json_pack("{sO s{}}", "_meta", meta, "notifications"));
    incoming->transport->notify(incoming, granted);
    pd_mcp_answer(&incoming->request, json_pack("{sO}", "_meta", meta));
}

static const struct method {
    const char *name;
    bool without_handshake;
    bool after_handshake;
    void (*serve)(pd_mcp_incoming *incoming);
} methods[] = {
    {"tools/call", true, true, call_tool},
    {"tools/list", true, true, list_tools},
    {"server/discover", true, false, discover},
    {"subscriptions/listen", true, false, listen_to_nothing},
    {"initialize", false, true, initialize},
    {"ping", false, true, ping},
};

static const struct method *find_method(const pd_mcp_incoming *incoming)
{
    for (const struct method *each = methods; each < methods + PD_COUNT(methods); each++)
        if (strcmp(each->name, incoming->method) == 0 &&
            (!incoming->revision || each->without_handshake))
            return each;
    return NULL;
}

void pd_mcp_incoming_serve(pd_mcp_incoming *incoming)
{
    const struct method *method = find_method(incoming);
    bool has_capabilities =
        json_is_object(json_object_get(meta_of(incoming), PD_MCP_META("clientCapabilities")));
    if (incoming->revision && strcmp(incoming->revision, PD_MCP_CURRENT) != 0)
        pd_mcp_incoming_reject_revision(incoming, incoming->revision);
    else if (incoming->revision ? !has_capabilities : method && !method->after_handshake)
        pd_mcp_incoming_reject(incoming, PD_MCP_INVALID_PARAMS, PD_MCP_META_MISSING);
    else if (!method)
        pd_mcp_incoming_reject(
            incoming, PD_MCP_METHOD_NOT_FOUND,
            pd_arena_format(&incoming->request.arena,
                            "there is no method '%.128s'; this server has only tools",
                            incoming->method));
    else
        method->serve(incoming);
}

void pd_mcp_incoming_cancel(pd_mcp_incoming *incoming)
{
    if (incoming->is_cancelled)
        return;
    incoming->is_cancelled = true;
    if (incoming->request.cancelled)
        incoming->request.cancelled(incoming->request.user);
}

void pd_mcp_incoming_done(pd_mcp_incoming *incoming)
{
    json_decref(incoming->message);
    pd_arena_done(&incoming->request.arena);
}
