#include "common/mcp/http.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/http/url.h"
#include "common/mcp/headers.h"
#include "common/mcp/incoming.h"

/* Well within the read timeouts of clients and of proxies. */
#define KEEP_ALIVE_MS 10000

struct post {
    pd_mcp_incoming incoming;
    pd_http_exchange *exchange;
    pd_callback *done;
    pd_buffer body;
    pd_timer *keep_alive;
    bool is_read;
    bool streams;
    int status; /* if HTTP itself was at fault */
};

static struct post *post_of(pd_mcp_incoming *incoming)
{
    return PD_CONTAINER(incoming, struct post, incoming);
}

/* Frees all but the exchange. */
static pd_http_exchange *release(struct post *post)
{
    pd_http_exchange *exchange = post->exchange;
    if (post->done)
        post->done(post->incoming.user);
    pd_mcp_incoming_done(&post->incoming);
    pd_timer_free(post->keep_alive);
    pd_buffer_done(&post->body);
    free(post);
    return exchange;
}

/* Without a message it is a comment, which clients skip. */
static void send_event(struct post *post, const json_t *message)
{
    if (!post->streams) {
        pd_http_add_header(post->exchange, "content-type", "text/event-stream");
        pd_http_add_header(post->exchange, "x-accel-buffering", "no");
        pd_http_respond(post->exchange, 200, -1);
        post->streams = true;
    }
    pd_buffer event = {0};
    pd_buffer_append_text(&event, message ? "event: message\ndata: " : ":");
    if (message)
        pd_json_print(message, 0, &event);
    pd_buffer_append_text(&event, "\n\n");
    pd_stream_send_bytes(post->exchange->body, &event);
}

static void notify(pd_mcp_incoming *incoming, const json_t *message)
{
    struct post *post = post_of(incoming);
    if (pd_http_lists(post->exchange->headers, "accept", "text/event-stream") &&
        pd_stream_writable(post->exchange->body))
        send_event(post, message);
}

static void keep_alive(void *user)
{
    struct post *post = user;
    notify(&post->incoming, NULL);
    pd_timer_start(post->keep_alive, KEEP_ALIVE_MS);
}

/* In the era of handshakes, 404 would say that a session is gone. */
static int status_of(const struct post *post)
{
    const pd_mcp_incoming *incoming = &post->incoming;
    if (post->status)
        return post->status;
    if (incoming->fault == PD_MCP_METHOD_NOT_FOUND)
        return incoming->revision ? 404 : 200;
    return incoming->fault ? 400 : 200;
}

static void finish(pd_mcp_incoming *incoming, const json_t *response)
{
    struct post *post = post_of(incoming);
    if (incoming->is_cancelled) {
        pd_http_cut(release(post));
    } else if (post->streams) {
        send_event(post, response);
        pd_http_finish(release(post));
    } else {
        pd_autobuffer pd_buffer text = {0};
        pd_json_print(response, 0, &text);
        int status = status_of(post);
        pd_http_reply(release(post), status, "application/json", text.data, text.length);
    }
}

static void turn_away(struct post *post, int status, const char *why)
{
    post->status = status;
    pd_mcp_incoming_reject(&post->incoming, PD_MCP_INVALID_REQUEST, why);
}

/* The first header that does not say what the body does, or NULL. */
static const char *find_mismatch(const struct post *post)
{
    const pd_mcp_incoming *incoming = &post->incoming;
    pd_http_exchange *exchange = post->exchange;
    const char *tool = pd_text_equal(incoming->method, "tools/call")
                           ? pd_mcp_string(incoming->params, "name")
                           : NULL;
    const char *name = pd_http_header_value(exchange, PD_MCP_HEADER_NAME);
    if (!pd_text_equal(pd_http_header_value(exchange, PD_MCP_HEADER_REVISION), incoming->revision))
        return "MCP-Protocol-Version";
    if (!pd_text_equal(incoming->revision, PD_MCP_CURRENT))
        return NULL;
    if (!pd_text_equal(pd_http_header_value(exchange, PD_MCP_HEADER_METHOD), incoming->method))
        return "Mcp-Method";
    if (tool && !pd_text_equal(pd_mcp_header_decode(name, &exchange->arena), tool))
        return "Mcp-Name";
    return NULL;
}

static void serve(struct post *post)
{
    pd_mcp_incoming *incoming = &post->incoming;
    const char *announced = pd_http_header_value(post->exchange, PD_MCP_HEADER_REVISION);
    const char *mismatch = incoming->revision ? find_mismatch(post) : NULL;
    bool is_handshake_era = !announced || pd_mcp_is_handshake_revision(announced) ||
                            pd_text_equal(incoming->method, "initialize");
    if (!incoming->method || !incoming->id)
        pd_http_reply(release(post), 202, NULL, "", 0);
    else if (mismatch)
        pd_mcp_incoming_reject(incoming, PD_MCP_HEADER_MISMATCH,
                               pd_arena_format(&incoming->request.arena,
                                               "the header %s is missing, or differs from the body",
                                               mismatch));
    else if (incoming->revision || is_handshake_era)
        pd_mcp_incoming_serve(incoming);
    else if (pd_text_equal(announced, PD_MCP_CURRENT))
        pd_mcp_incoming_reject(incoming, PD_MCP_INVALID_PARAMS, PD_MCP_META_MISSING);
    else
        pd_mcp_incoming_reject_revision(incoming, announced);
}

static void wake(void *user)
{
    struct post *post = user;
    pd_error err;
    if (post->is_read) {
        if (pd_stream_status(post->exchange->body))
            pd_mcp_incoming_cancel(&post->incoming);
    } else if (pd_http_collect(post->exchange, PD_MCP_MAX_MESSAGE, &post->body, &post->is_read,
                               &err) < 0) {
        turn_away(post, 413, err.message);
    } else if (post->is_read) {
        pd_autobuffer pd_buffer body = pd_buffer_take(&post->body);
        pd_timer_start(post->keep_alive, KEEP_ALIVE_MS);
        if (pd_mcp_incoming_read(&post->incoming, body.data, body.length))
            serve(post);
    }
}

static bool is_welcome(const char *origin, pd_arena *arena)
{
    const char *authority = strstr(origin, "://");
    char *host;
    return authority &&
           pd_url_parse_authority(authority + strlen("://"), arena, &host, &(int){0}, NULL) == 0 &&
           (strcasecmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 ||
            strcmp(host, "::1") == 0);
}

void pd_mcp_serve_http(const pd_mcp_server *server, pd_http_exchange *exchange, pd_callback *done,
                       void *user)
{
    static const pd_mcp_transport transport = {notify, finish};
    struct post *post = pd_new(struct post);
    *post = (struct post){{server, &transport, user}, exchange, done};
    const char *origin = pd_http_header_value(exchange, "origin");
    pd_http_add_header(exchange, "cache-control", "no-store");
    if (origin && !is_welcome(origin, &exchange->arena)) {
        turn_away(post, 403, "web pages may not call this server");
    } else if (strcmp(exchange->method, "POST") != 0) {
        pd_http_add_header(exchange, "allow", "POST");
        turn_away(post, 405, "this MCP server takes only POST; it keeps no sessions");
    } else if (!pd_http_has_type(exchange, "application/json")) {
        turn_away(post, 415, "Content-Type must be application/json");
    } else {
        post->keep_alive = pd_timer_new(pd_stream_loop(exchange->body), keep_alive, post);
        pd_stream_watch(exchange->body, wake, post);
    }
}
