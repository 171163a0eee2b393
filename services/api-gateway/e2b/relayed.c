#include "services/api-gateway/e2b/relayed.h"

#include <strings.h>

struct relay {
    struct e2b_call *call;
    const struct e2b_relayed *form;
    pd_stream *sink;
    bool sent_last;
};

static void send_bytes(struct relay *relay, const pd_buffer *bytes)
{
    for (size_t sent = 0, length; sent < bytes->length; sent += length) {
        length = PD_MIN(bytes->length - sent, PD_CHUNK_SIZE);
        relay->form->send_piece(relay->sink, (ProtobufCBinaryData){length, bytes->data + sent},
                                false);
    }
}

static void send_more(struct relay *relay)
{
    pd_stream_event event = PD_STREAM_MESSAGE;
    while (event == PD_STREAM_MESSAGE && pd_stream_writable(relay->sink)) {
        pd_autobuffer pd_buffer bytes = {0};
        event = pd_stream_receive_bytes(relay->call->exchange->body, &bytes);
        send_bytes(relay, &bytes);
    }
    if (event == PD_STREAM_END) {
        relay->form->send_piece(relay->sink, (ProtobufCBinaryData){0}, true);
        pd_stream_end(relay->sink);
        relay->sent_last = true;
    }
}

static void finish(struct relay *relay)
{
    pd_autoarena pd_arena arena = {0};
    void *response;
    pd_stream_event event =
        pd_stream_receive(relay->sink, relay->form->method->response, &arena, &response);
    pd_error status = *pd_stream_status(relay->sink);
    pd_stream_close(relay->sink, &status);
    if (status.code == PD_OK && event != PD_STREAM_MESSAGE)
        pd_error_set(&status, PD_INTERNAL, "", "the upload was not confirmed");
    if (status.code == PD_OK)
        relay->form->next(relay->call, response);
    else
        e2b_fail(relay->call, &status);
}

static void wake(void *user)
{
    struct relay *relay = user;
    if (pd_stream_status(relay->call->exchange->body)) {
        pd_stream_cancel(relay->sink);
        pd_http_abort(relay->call->exchange);
    } else if (pd_stream_status(relay->sink)) {
        finish(relay);
    } else if (!relay->sent_last) {
        send_more(relay);
    }
}

int e2b_relay_body(struct e2b_call *call, const struct e2b_relayed *form,
                   const ProtobufCMessage *first, pd_error *err)
{
    const char *encoding = pd_http_header_value(call->exchange, "content-encoding");
    if (encoding && strcasecmp(encoding, "identity") != 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "this upload takes no Content-Encoding; send the bytes as they are");
    struct relay *relay = pd_arena_new(call->arena, struct relay);
    *relay = (struct relay){call, form};
    relay->sink = dispatcher_open(call->dispatcher, form->method, &call->credentials, 0);
    pd_stream_send(relay->sink, first);
    pd_stream_watch(relay->sink, wake, relay);
    pd_stream_watch(call->exchange->body, wake, relay);
    return 0;
}
