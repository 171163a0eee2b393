#include "common/stream/blocking.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/message/message.h"

#define INTERRUPT_CHECK_MS 100

typedef enum step { STEP_NONE, STEP_SEND, STEP_END, STEP_RECEIVE, STEP_PEEK } step;

struct pd_blocking {
    pd_blocking_options options;
    pd_stream *(*open)(void *user);
    void *user;
    pd_stream *stream; /* the loop's */
    bool is_callee;

    pd_monitor monitor;
    step wanted; /* set by the thread, and cleared by the loop once it is done */
    pd_buffer message;
    bool closed;
    pd_error status;
};

static bool try_step(pd_blocking *call)
{
    if (call->wanted == STEP_PEEK)
        return pd_stream_peek(call->stream) || pd_stream_status(call->stream);
    if (call->wanted == STEP_RECEIVE) {
        pd_stream_event event = pd_stream_receive_bytes(call->stream, &call->message);
        call->closed = event == PD_STREAM_CLOSED || (event == PD_STREAM_END && call->is_callee);
        return call->closed || event == PD_STREAM_MESSAGE;
    }
    if (call->wanted == STEP_END)
        pd_stream_end(call->stream);
    else if (pd_stream_writable(call->stream))
        pd_stream_send_bytes(call->stream, &call->message);
    else
        return false;
    call->closed = pd_stream_status(call->stream) != NULL;
    return true;
}

static void wake(void *user)
{
    pd_blocking *call = user;
    PD_LOCK(&call->monitor);
    if (call->wanted == STEP_NONE || !try_step(call))
        return;
    if (call->closed && pd_stream_status(call->stream))
        call->status = *pd_stream_status(call->stream);
    call->wanted = STEP_NONE;
    pd_monitor_notify(&call->monitor);
}

static int perform(pd_blocking *call, step wanted, pd_error *err)
{
    int64_t deadline_ms = pd_monotonic_ms() + call->options.patience_ms;
    PD_LOCK(&call->monitor);
    call->wanted = wanted;
    pd_loop_post(call->options.loop, wake, call);
    while (call->wanted != STEP_NONE) {
        int64_t now_ms = pd_monotonic_ms();
        bool interrupted = call->options.interrupted && *call->options.interrupted;
        if (interrupted || now_ms >= deadline_ms) {
            call->wanted = STEP_NONE;
            return interrupted ? pd_fail(err, PD_UNAVAILABLE, "the call was interrupted")
                               : pd_fail(err, PD_DEADLINE_EXCEEDED, "the call stalled for %jd ms",
                                         (intmax_t)call->options.patience_ms);
        }
        pd_monitor_wait_until(&call->monitor, PD_MIN(deadline_ms, now_ms + INTERRUPT_CHECK_MS));
    }
    return call->closed && call->status.code != PD_OK ? pd_fail_with(err, &call->status) : 0;
}

static void open_stream(void *user)
{
    pd_blocking *call = user;
    call->stream = call->open(call->user);
    pd_stream_watch(call->stream, wake, call);
}

pd_blocking *pd_blocking_open(const pd_blocking_options *options, pd_stream *(*open)(void *user),
                              void *user)
{
    pd_blocking *call = pd_new(pd_blocking);
    *call = (pd_blocking){*options, open, user};
    pd_monitor_init(&call->monitor);
    pd_loop_call(options->loop, open_stream, call);
    return call;
}

static pd_stream *as_it_is(void *stream)
{
    return stream;
}

pd_blocking *pd_blocking_accept(const pd_blocking_options *options, pd_stream *stream)
{
    pd_blocking *call = pd_blocking_open(options, as_it_is, stream);
    call->is_callee = true;
    return call;
}

struct closing {
    pd_stream *stream;
    const pd_error *status;
};

static void close_stream(void *user)
{
    const struct closing *closing = user;
    pd_stream_close(closing->stream, closing->status);
}

void pd_blocking_free(pd_blocking *call)
{
    pd_blocking_close(call, &(pd_error){PD_CANCELLED, "", "the call was cancelled"});
}

void pd_blocking_close(pd_blocking *call, const pd_error *status)
{
    pd_loop_call(call->options.loop, close_stream, &(struct closing){call->stream, status});
    pd_buffer_done(&call->message);
    pd_monitor_done(&call->monitor);
    free(call);
}

int pd_blocking_send(pd_blocking *call, const ProtobufCMessage *message, pd_error *err)
{
    pd_buffer_truncate(&call->message, 0);
    if (message)
        pd_message_encode(message, &call->message);
    return perform(call, message ? STEP_SEND : STEP_END, err);
}

int pd_blocking_receive(pd_blocking *call, const ProtobufCMessageDescriptor *descriptor,
                        pd_arena *arena, void *message, pd_error *err)
{
    if (perform(call, STEP_RECEIVE, err) < 0)
        return -1;
    if (call->closed)
        return 0;
    return pd_message_decode(descriptor, call->message.data, call->message.length, arena, message,
                             err) < 0
               ? -1
               : 1;
}

bool pd_blocking_poll(pd_blocking *call, int64_t wait_ms)
{
    int64_t deadline_ms = pd_monotonic_ms() + wait_ms;
    PD_LOCK(&call->monitor);
    call->wanted = STEP_PEEK;
    pd_loop_post(call->options.loop, wake, call);
    while (call->wanted != STEP_NONE && pd_monotonic_ms() < deadline_ms)
        pd_monitor_wait_until(&call->monitor, deadline_ms);
    bool ready = call->wanted == STEP_NONE;
    call->wanted = STEP_NONE;
    return ready;
}
