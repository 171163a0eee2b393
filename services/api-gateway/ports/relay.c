/* Each request has a connection of its own. So each is authorized and counted, none meets a
 * connection that a pause has cut, and no idle one keeps a sandbox awake. */
#include "services/api-gateway/ports/relay.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/http/client.h"
#include "common/http/tls.h"
#include "common/port/settings.h"
#include "services/api-gateway/ports/passage.h"
#include "services/api-gateway/ports/replies.h"

/* How long a server has to close a switched connection after the visitor has. */
enum { FAREWELL_MS = 2000 };

struct relay {
    pd_http_exchange *exchange;
    const struct visitor *visitor;
    const sandbox_record *sandbox;
    pd_stream *tunnel; /* until the client has it */
    pd_http_client *client;
    pd_http_attempt *attempt;
    pd_task connecting;
    pd_http_request request;
    pd_http_call *call;
    pd_timer *farewell;
    int status; /* 0 until the response's head has been passed on */
    bool uploaded;
};

static void relay_free(struct relay *relay)
{
    pd_http_call_free(relay->call);
    pd_http_client_free(relay->client);
    pd_stream_cancel(relay->tunnel);
    pd_timer_free(relay->farewell);
    free(relay);
}

static void break_off(void *user)
{
    struct relay *relay = user;
    pd_http_exchange *exchange = relay->exchange;
    relay_free(relay);
    pd_http_abort(exchange);
}

static void fail(struct relay *relay, pd_error err)
{
    pd_http_exchange *exchange = relay->exchange;
    const struct visitor *visitor = relay->visitor;
    if (relay->status != 0) {
        break_off(relay);
        return;
    }
    relay_free(relay);
    if (err.code != PD_INVALID_ARGUMENT)
        pd_text_copy(err.reason, sizeof err.reason, PD_REASON_SERVER_FAILED);
    reply_refusal(exchange, visitor, &err);
}

static void finish(struct relay *relay)
{
    pd_http_exchange *exchange = relay->exchange;
    for (const pd_http_header *field =
             fields_for_visitor(relay->call->trailers, relay->visitor, &exchange->arena);
         field->name; field++)
        pd_http_add_trailer(exchange, field->name, field->value);
    relay_free(relay);
    pd_http_finish(exchange);
}

/* Returns what `from` said last. */
static pd_stream_event move(pd_stream *from, pd_stream *to)
{
    while (pd_stream_may_relay(from, to)) {
        pd_autobuffer pd_buffer piece = {0};
        pd_stream_event event = pd_stream_receive_bytes(from, &piece);
        if (event != PD_STREAM_MESSAGE)
            return event;
        if (piece.length > 0)
            pd_stream_send_bytes(to, &piece);
    }
    return PD_STREAM_WAIT;
}

static void upload(struct relay *relay)
{
    pd_http_exchange *exchange = relay->exchange;
    if (relay->uploaded || move(exchange->body, relay->call->body) == PD_STREAM_WAIT)
        return;
    relay->uploaded = true;
    for (const pd_http_header *field = fields_for_sandbox(
             exchange->trailers, relay->visitor, relay->sandbox->access_token, &exchange->arena);
         field->name; field++)
        pd_http_call_add_trailer(relay->call, field->name, field->value);
    pd_stream_end(relay->call->body);
    if (relay->status == 101) {
        relay->farewell = pd_timer_new(pd_stream_loop(exchange->body), break_off, relay);
        pd_timer_start(relay->farewell, FAREWELL_MS);
    }
}

static void advance(void *user);

static void pass_head_on(struct relay *relay)
{
    pd_http_exchange *exchange = relay->exchange;
    const pd_http_call *call = relay->call;
    for (const pd_http_header *header =
             fields_for_visitor(call->headers, relay->visitor, &exchange->arena);
         header->name; header++)
        pd_http_add_header(exchange, header->name, header->value);
    if (!relay->visitor->by_name) {
        pd_http_add_header(exchange, "cache-control", "no-store");
        pd_http_add_header(exchange, "content-security-policy", "sandbox");
    }
    relay->status = call->status;
    if (call->status != 101) {
        pd_http_respond(exchange, call->status, call->content_length);
        return;
    }
    pd_http_switch(exchange, relay->request.upgrade);
    pd_stream_watch(exchange->body, advance, relay);
    relay->uploaded = false;
}

static void advance(void *user)
{
    struct relay *relay = user;
    pd_http_call *call = relay->call;
    /* The last frames of a WebSocket, which say why it closes, still go to the server. */
    if (pd_stream_status(relay->exchange->body) && relay->status != 101) {
        break_off(relay);
        return;
    }
    upload(relay);
    if (relay->status == 0 && call->status != 0)
        pass_head_on(relay);
    if (move(call->body, relay->exchange->body) != PD_STREAM_CLOSED)
        return;
    if (pd_stream_status(call->body)->code == PD_OK)
        finish(relay);
    else
        fail(relay, *pd_stream_status(call->body));
}

/* gRPC is the one thing that cannot do with HTTP/1.1. */
static bool needs_http2(const pd_http_exchange *exchange)
{
    const char *type = pd_http_header_value(exchange, "content-type");
    const char *rest = type ? pd_text_after(type, "application/grpc") : NULL;
    return exchange->http2 && rest && strchr("+;", *rest);
}

static SSL *start_handshake(bool http2)
{
    static SSL_CTX *context;
    if (!context)
        context = pd_tls_unverified_client_context();
    return pd_tls_client(context, "localhost", http2);
}

static void ignore(void *user)
{
    (void)user;
}

static void hand_tunnel_over(void *user)
{
    static const pd_error used_up = {PD_UNAVAILABLE, "", "it closed the connection at once"};
    struct relay *relay = user;
    if (!relay->tunnel) {
        pd_http_not_connected(relay->attempt, &used_up);
        return;
    }
    bool http2 = needs_http2(relay->exchange);
    bool tls = pd_port_speaks_tls(relay->sandbox->ports, relay->visitor->address.port);
    pd_socket *socket =
        pd_socket_over(pd_take(relay->tunnel), tls ? start_handshake(http2) : NULL, ignore, NULL);
    pd_http_connected(relay->attempt, socket, http2, 0);
}

static void *connect_soon(void *user, pd_http_attempt *attempt, bool http2)
{
    (void)http2;
    struct relay *relay = user;
    relay->attempt = attempt;
    pd_task_schedule(&relay->connecting);
    return &relay->connecting;
}

static void cancel_connecting(void *task)
{
    pd_task_cancel(task);
}

static pd_http_request onward_request(const struct relay *relay)
{
    pd_http_exchange *exchange = relay->exchange;
    const char *host =
        pd_port_host_header(relay->sandbox->ports, relay->visitor->address.port, &exchange->arena);
    return (pd_http_request){
        .method = exchange->method,
        .authority = host ? host : exchange->authority,
        .target = relay->visitor->target,
        .headers = headers_for_sandbox(exchange, relay->visitor, relay->sandbox->access_token),
        .content_length = exchange->content_length,
        .has_body = exchange->has_body,
        .takes_trailers = pd_http_lists(exchange->headers, "te", "trailers"),
        /* After a switch to HTTP/2, later requests would pass unread. */
        .upgrade = pd_http_lists(exchange->headers, "upgrade", "h2c") ? NULL : exchange->upgrade,
    };
}

void relay_visit(pd_http_exchange *exchange, const struct visitor *visitor,
                 const sandbox_record *sandbox, pd_stream *tunnel)
{
    pd_loop *loop = pd_stream_loop(tunnel);
    struct relay *relay = pd_new(struct relay);
    *relay = (struct relay){exchange, visitor, sandbox, tunnel};
    pd_stream_watch(tunnel, ignore, NULL);
    pd_task_init(&relay->connecting, loop, hand_tunnel_over, relay);
    relay->client = pd_http_client_new(loop, &(pd_http_client_options){
                                                 .http2 = needs_http2(exchange),
                                                 .max_connections = 1,
                                                 .idle_timeout_ms = FAREWELL_MS,
                                                 .connect = connect_soon,
                                                 .cancel = cancel_connecting,
                                                 .user = relay,
                                             });
    relay->request = onward_request(relay);
    relay->uploaded = !exchange->has_body;
    relay->call = pd_http_call_start(relay->client, &relay->request);
    pd_stream_watch(relay->call->body, advance, relay);
    pd_stream_watch(exchange->body, advance, relay);
}
