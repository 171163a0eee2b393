#include "services/api-gateway/e2b/streamed.h"

#include "common/base/text.h"

const pd_http_header e2b_download_headers[] = {
    {"content-type", "application/octet-stream"},
    {"x-content-type-options", "nosniff"},
    {"cache-control", "no-store"},
    {NULL},
};

struct reply {
    struct e2b_call *call;
    const struct e2b_streamed *form;
    pd_stream *source;
    bool responded;
    bool has_pieces;
};

static void send_text(struct reply *reply, const char *text)
{
    if (pd_text_empty(text))
        return;
    pd_autobuffer pd_buffer bytes = {0};
    pd_buffer_append_text(&bytes, text);
    pd_stream_send_bytes(reply->call->exchange->body, &bytes);
}

static void respond_once(struct reply *reply)
{
    if (reply->responded)
        return;
    reply->responded = true;
    for (const pd_http_header *header = reply->form->headers; header->name; header++)
        pd_http_add_header(reply->call->exchange, header->name, header->value);
    pd_http_respond(reply->call->exchange, 200, -1);
    send_text(reply, reply->form->opening);
}

static void send_piece(struct reply *reply, const void *response)
{
    respond_once(reply);
    pd_autobuffer pd_buffer piece = {0};
    reply->form->write_piece(response, &piece);
    if (piece.length == 0)
        return;
    if (reply->has_pieces)
        send_text(reply, reply->form->separator);
    reply->has_pieces = true;
    pd_stream_send_bytes(reply->call->exchange->body, &piece);
}

static void finish(struct reply *reply)
{
    pd_error status = *pd_stream_status(reply->source);
    pd_stream_close(reply->source, &status);
    if (status.code == PD_OK) {
        respond_once(reply);
        send_text(reply, reply->form->closing);
        pd_http_finish(reply->call->exchange);
    } else if (reply->responded) {
        pd_http_abort(reply->call->exchange);
    } else {
        e2b_fail(reply->call, &status);
    }
}

static void wake(void *user)
{
    struct reply *reply = user;
    pd_http_exchange *exchange = reply->call->exchange;
    if (pd_stream_status(exchange->body)) {
        pd_stream_cancel(reply->source);
        pd_http_abort(exchange);
        return;
    }
    pd_stream_event event = PD_STREAM_MESSAGE;
    while (event == PD_STREAM_MESSAGE && pd_stream_may_relay(reply->source, exchange->body)) {
        pd_autoarena pd_arena arena = {0};
        void *response;
        event = pd_stream_receive(reply->source, reply->form->method->response, &arena, &response);
        if (event == PD_STREAM_MESSAGE)
            send_piece(reply, response);
    }
    if (event == PD_STREAM_CLOSED)
        finish(reply);
}

void e2b_stream_reply(struct e2b_call *call, const struct e2b_streamed *form,
                      const ProtobufCMessage *request)
{
    struct reply *reply = pd_arena_new(call->arena, struct reply);
    *reply = (struct reply){call, form};
    reply->source = dispatcher_open(call->dispatcher, form->method, &call->credentials, 0);
    pd_stream_send(reply->source, request);
    pd_stream_end(reply->source);
    pd_stream_watch(reply->source, wake, reply);
    pd_stream_watch(call->exchange->body, wake, reply);
}
