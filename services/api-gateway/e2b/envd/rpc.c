#include "services/api-gateway/e2b/envd/rpc.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/base/text.h"
#include "common/json/forms.h"
#include "common/message/message.h"
#include "common/stream/pump.h"
#include "services/api-gateway/protocol/connect.h"

#define DEFAULT_KEEPALIVE_SECONDS 90
#define MAX_KEEPALIVE_SECONDS 3600

struct relay {
    const struct e2b_rpc *rpc;
    struct e2b_translation translation;
    pd_timer *keepalive;
    int64_t keepalive_ms;
    bool failed_here; /* the status is a translation's, and so already envd's */
};

const struct e2b_rpc *e2b_rpc_find(const char *path)
{
    const struct e2b_rpc *tables[] = {e2b_process_rpcs, e2b_filesystem_rpcs};
    for (size_t i = 0; i < PD_COUNT(tables); i++)
        for (const struct e2b_rpc *rpc = tables[i]; rpc->path; rpc++)
            if (strcmp(rpc->path, path) == 0)
                return rpc;
    return NULL;
}

int e2b_rpc_begin(struct e2b_call *call, pd_error *err)
{
    static const char scheme[] = "Basic ";
    call->dialect = E2B_ENVD_RPC;
    const char *header = pd_http_header_value(call->exchange, "authorization");
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return 0;
    ProtobufCBinaryData login;
    if (pd_base64_decode(header + strlen(scheme), call->arena, &login, err) < 0 ||
        pd_bytes_to_text(login, "the user", call->arena, &call->user, err) < 0)
        return pd_wrap(err, "the Authorization header");
    call->user[strcspn(call->user, ":")] = '\0';
    return 0;
}

static int on_request(void *user, pd_buffer *message, pd_error *err)
{
    struct relay *relay = user;
    const struct e2b_rpc *rpc = relay->rpc;
    pd_autoarena pd_arena arena = {0};
    relay->translation.arena = &arena;
    void *request;
    ProtobufCMessage *native = pd_message_new(&arena, rpc->native->request);
    if (pd_message_decode(rpc->request, message->data, message->length, &arena, &request, err) <
            0 ||
        rpc->translate_request(&relay->translation, request, native, err) < 0)
        return -1;
    relay->translation.requested = true;
    pd_buffer_truncate(message, 0);
    pd_message_encode(native, message);
    return 0;
}

static int on_response(void *user, pd_buffer *message, pd_error *err)
{
    struct relay *relay = user;
    const struct e2b_rpc *rpc = relay->rpc;
    if (!rpc->translate_response) {
        pd_stream_send_bytes(relay->translation.client, &(pd_buffer){0});
        return 0;
    }
    pd_autoarena pd_arena arena = {0};
    relay->translation.arena = &arena;
    void *native;
    const ProtobufCMessageDescriptor *type = rpc->native->response;
    if (pd_message_decode(type, message->data, message->length, &arena, &native, err) < 0 ||
        rpc->translate_response(&relay->translation, native, err) < 0) {
        relay->failed_here = true;
        return -1;
    }
    relay->translation.responded = true;
    /* Not before now: the SDKs fail on a keepalive that comes first. */
    if (rpc->keepalive)
        pd_timer_start(relay->keepalive, relay->keepalive_ms);
    return 0;
}

static void keep_alive(void *user)
{
    struct relay *relay = user;
    if (pd_stream_writable(relay->translation.client))
        pd_stream_send(relay->translation.client, relay->rpc->keepalive);
    pd_timer_start(relay->keepalive, relay->keepalive_ms);
}

static void on_finished(void *user, pd_error *status)
{
    struct relay *relay = user;
    if (status->code != PD_OK && !relay->failed_here) {
        e2b_error_for_rpc(status, relay->translation.user);
        if (status->code == relay->rpc->means_invalid)
            status->code = PD_INVALID_ARGUMENT;
    }
    pd_timer_free(relay->keepalive);
    free(relay->translation.sandbox_id);
    free(relay->translation.user);
    free(relay);
}

static int64_t keepalive_ms(const pd_http_exchange *exchange)
{
    const char *asked = pd_http_header_value(exchange, "keepalive-ping-interval");
    uint64_t seconds;
    if (!asked || pd_parse_unsigned(asked, MAX_KEEPALIVE_SECONDS, &seconds, NULL) < 0 || !seconds)
        seconds = DEFAULT_KEEPALIVE_SECONDS;
    return (int64_t)seconds * 1000;
}

static void start_relay(const struct e2b_call *call, const struct e2b_rpc *rpc, pd_stream *client,
                        int64_t timeout_ms)
{
    struct relay *relay = pd_new(struct relay);
    relay->rpc = rpc;
    relay->translation = (struct e2b_translation){
        .sandbox_id = pd_strdup(call->id),
        .user = pd_strdup(call->user),
        .timeout_ms = timeout_ms,
        .client = client,
    };
    relay->keepalive = pd_timer_new(pd_stream_loop(client), keep_alive, relay);
    relay->keepalive_ms = keepalive_ms(call->exchange);
    pd_stream *native = dispatcher_open(call->dispatcher, rpc->native, &call->credentials,
                                        rpc->passes_timeout ? 0 : timeout_ms);
    pd_pump(client, native,
            &(pd_pump_hooks){
                .request = on_request,
                .response = on_response,
                .response_sends = true,
                .finished = on_finished,
                .user = relay,
            });
}

int e2b_rpc_serve(struct e2b_call *call, const struct e2b_rpc *rpc, pd_error *err)
{
    static const struct connect_options options = {.ignore_unknown_fields = true};
    if (e2b_rpc_begin(call, err) < 0)
        return -1;
    pd_method *method = pd_arena_new(call->arena, pd_method);
    *method = (pd_method){
        .path = rpc->path,
        .name = strrchr(rpc->path, '/') + 1,
        .request = rpc->request,
        .response = rpc->response,
        .client_streams = rpc->native->client_streams,
        .server_streams = rpc->native->server_streams,
    };
    int64_t timeout_ms;
    pd_stream *client = connect_accept(call->exchange, method, &options, &timeout_ms);
    if (client)
        start_relay(call, rpc, client, timeout_ms);
    return 0;
}
