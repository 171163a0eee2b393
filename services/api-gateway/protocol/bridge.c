#include "services/api-gateway/protocol/bridge.h"

#include <stdlib.h>
#include <strings.h>

#include "common/message/message.h"
#include "services/api-gateway/protocol/envelope.h"

static size_t request_limit(const struct bridge *bridge)
{
    return bridge->dialect.json ? PD_MAX_JSON : PD_MAX_MESSAGE;
}

int bridge_read_encoding(const pd_http_exchange *exchange, const char *name, bool *gzip,
                         pd_error *err)
{
    const char *encoding = pd_http_header_value(exchange, name);
    *gzip = encoding && strcasecmp(encoding, "gzip") == 0;
    if (encoding && !*gzip && strcasecmp(encoding, "identity") != 0)
        return pd_fail(err, PD_UNIMPLEMENTED, "%s must be gzip or identity", name);
    return 0;
}

static int pass_request(struct bridge *bridge, pd_buffer *message, bool packed, pd_error *err)
{
    bridge->got_request = true;
    if (packed && !bridge->dialect.gzip)
        return pd_fail(err, PD_INTERNAL, "a message is compressed, but no header says how");
    if (packed && envelope_unpack(message, request_limit(bridge), err) < 0)
        return -1;
    /* No bytes are the empty message, in JSON too. */
    if (!bridge->dialect.json || message->length == 0) {
        pd_stream_send_bytes(bridge->call, message);
        return 0;
    }
    pd_autoarena pd_arena arena = {0};
    ProtobufCMessage *request;
    if (pd_json_decode(bridge->method->request, message->data, message->length,
                       bridge->dialect.unknown_fields, &arena, &request, err) < 0)
        return -1;
    pd_stream_send(bridge->call, request);
    return 0;
}

static void end_requests(struct bridge *bridge)
{
    bridge->request_done = true;
    pd_buffer_done(&bridge->input);
    pd_http_gathered(bridge->exchange);
    pd_stream_end(bridge->call);
}

static int read_bare_request(struct bridge *bridge, pd_error *err)
{
    bool complete;
    if (pd_http_collect(bridge->exchange, request_limit(bridge), &bridge->input, &complete, err) <
        0)
        return -1;
    if (!complete)
        return 0;
    if (pass_request(bridge, &bridge->input, bridge->dialect.gzip, err) < 0)
        return -1;
    end_requests(bridge);
    return 0;
}

/* Between messages a stream may be quiet for as long as it likes. */
static int await_input(struct bridge *bridge, pd_error *err)
{
    if (bridge->input.length > 0 || !bridge->got_request)
        return pd_http_gathering(bridge->exchange, bridge->input.length, err);
    pd_buffer_done(&bridge->input);
    return 0;
}

static int read_enveloped_requests(struct bridge *bridge, pd_error *err)
{
    while (pd_stream_writable(bridge->call)) {
        pd_autobuffer pd_buffer bytes = {0};
        enum envelope_kind kind;
        if (envelope_take(&bridge->input, request_limit(bridge), &bytes, &kind, err) < 0)
            return -1;
        if (kind != ENVELOPE_INCOMPLETE) {
            pd_http_gathered(bridge->exchange);
            if (pass_request(bridge, &bytes, kind == ENVELOPE_PACKED, err) < 0)
                return -1;
            continue;
        }
        pd_stream_event event = pd_stream_receive_bytes(bridge->exchange->body, &bytes);
        if (event == PD_STREAM_WAIT)
            return await_input(bridge, err);
        if (event != PD_STREAM_MESSAGE) {
            if (bridge->input.length > 0)
                return pd_fail(err, PD_INVALID_ARGUMENT, "the request ends inside a message");
            end_requests(bridge);
            return 0;
        }
        pd_buffer_append(&bridge->input, bytes.data, bytes.length);
    }
    return 0;
}

static int read_requests(struct bridge *bridge, pd_error *err)
{
    if (bridge->request_done || pd_stream_status(bridge->call))
        return 0;
    return bridge->dialect.enveloped ? read_enveloped_requests(bridge, err)
                                     : read_bare_request(bridge, err);
}

void bridge_respond(struct bridge *bridge)
{
    if (bridge->responded)
        return;
    bridge->responded = true;
    pd_http_add_header(bridge->exchange, "content-type", bridge->dialect.content_type);
    pd_http_respond(bridge->exchange, 200, -1);
}

static int convert_to_json(const pd_method *method, pd_buffer *message, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    ProtobufCMessage *response;
    if (pd_message_decode(method->response, message->data, message->length, &arena, &response,
                          err) < 0)
        return pd_fail(err, PD_INTERNAL, "the answer is malformed: %s", err->message);
    pd_buffer_truncate(message, 0);
    pd_json_encode(response, 0, message);
    return 0;
}

static int pass_response(struct bridge *bridge, pd_buffer *message, pd_error *err)
{
    if (bridge->dialect.json && convert_to_json(bridge->method, message, err) < 0)
        return -1;
    if (!bridge->dialect.enveloped) {
        pd_buffer_done(&bridge->answer);
        bridge->answer = pd_buffer_take(message);
        return 0;
    }
    pd_buffer framed = {0};
    envelope_append(&framed, 0, message);
    bridge_respond(bridge);
    pd_stream_send_bytes(bridge->exchange->body, &framed);
    return 0;
}

/* Returns whether the call goes on, and otherwise sets `status`. */
static bool write_responses(struct bridge *bridge, pd_error *status)
{
    while (pd_stream_may_relay(bridge->call, bridge->exchange->body)) {
        pd_autobuffer pd_buffer message = {0};
        pd_stream_event event = pd_stream_receive_bytes(bridge->call, &message);
        if (event == PD_STREAM_CLOSED) {
            *status = *pd_stream_status(bridge->call);
            return false;
        }
        if (event != PD_STREAM_MESSAGE)
            return true;
        if (pass_response(bridge, &message, status) < 0)
            return false;
    }
    return true;
}

static void finish(struct bridge *bridge, pd_error status)
{
    pd_stream_close(bridge->call, &status);
    bridge->dialect.finish(bridge, &status);
    pd_buffer_done(&bridge->input);
    pd_buffer_done(&bridge->answer);
    free(bridge);
}

static void wake(void *user)
{
    struct bridge *bridge = user;
    const pd_error *gone = pd_stream_status(bridge->exchange->body);
    pd_error status;
    if (gone)
        finish(bridge, *gone);
    else if (read_requests(bridge, &status) < 0 || !write_responses(bridge, &status))
        finish(bridge, status);
}

pd_stream *bridge_start(pd_http_exchange *exchange, const pd_method *method,
                        const struct dialect *dialect)
{
    struct bridge *bridge = pd_new(struct bridge);
    *bridge = (struct bridge){.exchange = exchange, .method = method, .dialect = *dialect};
    pd_stream *callee;
    pd_stream_pair(pd_stream_loop(exchange->body), &bridge->call, &callee);
    pd_stream_watch(exchange->body, wake, bridge);
    pd_stream_watch(bridge->call, wake, bridge);
    return callee;
}
