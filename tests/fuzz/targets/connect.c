/* Connect and gRPC calls on one connection to the public port, answered by an echo. The messages
 * that come out must be within the limit, and in HTTP/1.1 not depend on where the bytes were cut.
 */
#include <stdlib.h>

#include "services/api-gateway/protocol/connect.h"
#include "services/api-gateway/protocol/grpc.h"
#include "tests/fuzz/support/messages.h"
#include "tests/fuzz/support/wire.h"

struct visit {
    pd_buffer transcript; /* of the first call, if its requests came whole */
    size_t calls;
    bool http2;
};

struct call {
    struct visit *visit;
    const pd_method *method;
    pd_stream *stream;
    pd_buffer requests;
    bool is_first, is_json;
};

static void take_request(struct call *call, const pd_buffer *message)
{
    require(message->length <= PD_MAX_JSON);
    require(!call->is_json ||
            pd_message_check(call->method->request, message->data, message->length, NULL) == 0);
    pd_buffer_printf(&call->requests, "%zu:", message->length);
    pd_buffer_append(&call->requests, message->data, message->length);
}

static void wake(void *user)
{
    struct call *call = user;
    pd_autobuffer pd_buffer message = {0};
    pd_stream_event event;
    while ((event = pd_stream_receive_bytes(call->stream, &message)) == PD_STREAM_MESSAGE)
        take_request(call, &message);
    if (event == PD_STREAM_WAIT)
        return;
    if (event == PD_STREAM_END && call->is_first)
        pd_buffer_append(&call->visit->transcript, call->requests.data, call->requests.length);
    /* As a guest's bytes would be, these are seldom a sound response. */
    pd_stream_send_bytes(call->stream, &message);
    static const pd_error failure = {PD_NOT_FOUND, "REASON", "100% \xc3\xa9\r\n"};
    pd_stream_close(call->stream, call->requests.length % 2 ? &failure : NULL);
    pd_buffer_done(&call->requests);
    free(call);
}

static void handle(void *user, pd_http_exchange *exchange)
{
    struct visit *visit = user;
    struct call call = {visit, pd_method_find(pd_public_services, exchange->path),
                        .is_first = visit->calls++ == 0};
    visit->http2 = exchange->http2;
    if (!call.method) {
        connect_refuse(exchange, &(pd_error){PD_UNIMPLEMENTED, "", "no such method"});
        return;
    }
    call.is_json = pd_http_has_type(exchange, "application/json") ||
                   pd_http_has_type(exchange, "application/connect+json");
    const struct connect_options options = {.ignore_unknown_fields = *exchange->query};
    int64_t timeout_ms = -1;
    call.stream = grpc_wire_matches(exchange)
                      ? grpc_wire_accept(exchange, call.method, &timeout_ms)
                      : connect_accept(exchange, call.method, &options, &timeout_ms);
    if (!call.stream)
        return;
    require(timeout_ms >= 0);
    struct call *kept = pd_new(struct call);
    *kept = call;
    pd_stream_watch(call.stream, wake, kept);
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    (void)arena;
    struct visit whole = {0}, cut = {0};
    pd_autobuffer pd_buffer output = {0};
    fuzz_serve_http(handle, &whole, input, true, &output);
    fuzz_serve_http(handle, &cut, input, false, &output);
    pd_autobuffer pd_buffer first = whole.transcript, second = cut.transcript;
    require(whole.http2 || cut.http2 || fuzz_equal(fuzz_view(&first), fuzz_view(&second)));
    return second.length > 0;
}

FUZZ_PART("connect", fuzz_one)
