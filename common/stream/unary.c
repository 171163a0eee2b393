#include "common/stream/unary.h"

#include <stdlib.h>

struct pd_unary {
    pd_stream *stream;
    pd_timer *timer;
    const ProtobufCMessageDescriptor *descriptor;
    pd_arena arena;
    void *response;
    pd_unary_callback *done;
    void *user;
};

void pd_unary_cancel(pd_unary *call)
{
    if (!call)
        return;
    pd_stream_cancel(call->stream);
    pd_timer_free(call->timer);
    pd_arena_done(&call->arena);
    free(call);
}

static void finish(pd_unary *call, const pd_error *err)
{
    call->done(call->user, err ? NULL : call->response, err);
    pd_unary_cancel(call);
}

static void time_out(void *user)
{
    finish(user, &(pd_error){.code = PD_DEADLINE_EXCEEDED, .message = "no answer came in time"});
}

static void wake(void *user)
{
    static const pd_error miscounted = {
        .code = PD_INTERNAL,
        .message = "the call did not return exactly one response",
    };
    pd_unary *call = user;
    pd_stream_event event = PD_STREAM_MESSAGE;
    while (event == PD_STREAM_MESSAGE) {
        if (call->response && pd_stream_peek(call->stream)) {
            finish(call, &miscounted);
            return;
        }
        event = pd_stream_receive(call->stream, call->descriptor, &call->arena, &call->response);
    }
    if (event != PD_STREAM_CLOSED)
        return;
    const pd_error *status = pd_stream_status(call->stream);
    if (status->code != PD_OK)
        finish(call, status);
    else
        finish(call, call->response ? NULL : &miscounted);
}

pd_unary *pd_unary_start(pd_stream *stream, const ProtobufCMessage *request,
                         const ProtobufCMessageDescriptor *response, int64_t timeout_ms,
                         pd_unary_callback *done, void *user)
{
    pd_unary *call = pd_new(pd_unary);
    *call = (pd_unary){.stream = stream, .descriptor = response, .done = done, .user = user};
    if (timeout_ms > 0) {
        call->timer = pd_timer_new(pd_stream_loop(stream), time_out, call);
        pd_timer_start(call->timer, timeout_ms);
    }
    pd_stream_send(stream, request);
    pd_stream_end(stream);
    pd_stream_watch(stream, wake, call);
    return call;
}
