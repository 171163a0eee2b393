/* The upper half of the guest channel: calls and their credit.
 *
 * A call's number is a slot that the host picks. The guest ends each call with exactly one CLOSE,
 * also in answer to the host's, and only then is the slot free. So every frame from the guest must
 * belong to a call and fit its credit. */
#include "common/channel/channel.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/channel/carrier.h"

enum {
    /* A message may be sent while any credit is left, so a large one never waits half sent. */
    CALL_WINDOW = 512 * 1024,
    CREDIT_STEP = CALL_WINDOW / 4,
    MESSAGE_COST = 64,
    MAX_PATH = 256,
    /* The guest is probed after one silent tick, and given up after this many. */
    SILENT_TICKS = 4,
};

struct call {
    pd_channel *channel;
    uint32_t slot;
    pd_stream *stream;       /* NULL once the host has cancelled */
    const pd_method *method; /* until OPEN is sent */
    pd_list ready;
    int64_t credit;
    int64_t owed; /* received, and not yet given back as credit */
    bool aside;
    bool sent_end;
    bool received_end;
};

struct pd_channel {
    pd_loop *loop;
    pd_channel_options options;
    bool host;
    pd_carrier *carrier;
    pd_list ready; /* calls that may have something to send, served in turn */
    pd_timer *clock;
    bool ticking;
    pd_task report;
    pd_error trouble;
    bool failed;
    size_t call_count;
    size_t aside_count; /* among those */
    struct call *calls[PD_CHANNEL_MAX_CALLS];
};

static void send_frame(struct call *call, pd_frame_type type, const void *payload, size_t length)
{
    pd_carrier_send(call->channel->carrier, &(pd_frame){type, call->slot, payload, length});
}

static void call_free(struct call *call, const pd_error *status)
{
    call->channel->calls[call->slot] = NULL;
    call->channel->call_count--;
    call->channel->aside_count -= call->aside;
    pd_list_remove(&call->ready);
    pd_stream_close(call->stream, status);
    free(call);
}

/* Ends the call from this side, and tells both the peer and the stream why. */
static void call_close(struct call *call, pd_error status)
{
    pd_autobuffer pd_buffer payload = {0};
    pd_frame_status_append(&payload, &status);
    if (!call->method)
        send_frame(call, PD_FRAME_CLOSE, payload.data, payload.length);
    if (!call->channel->host || call->method) {
        call_free(call, &status);
        return;
    }
    pd_list_remove(&call->ready);
    pd_stream_close(pd_take(call->stream), &status);
}

/* Sends one thing, and returns whether the call lives and may have more. */
static bool send_next(struct call *call)
{
    if (call->method) {
        const char *path = pd_take(call->method)->path;
        send_frame(call, PD_FRAME_OPEN, path, strlen(path));
    }
    if (call->credit <= 0 && pd_stream_peek(call->stream))
        return false;

    pd_autobuffer pd_buffer message = {0};
    pd_stream_event event = pd_stream_receive_bytes(call->stream, &message);
    if (event == PD_STREAM_MESSAGE && message.length > PD_MAX_MESSAGE) {
        pd_error err;
        pd_error_set(&err, PD_RESOURCE_EXHAUSTED, "",
                     "a message of %zu bytes is over the limit of %zu", message.length,
                     PD_MAX_MESSAGE);
        call_close(call, err);
    } else if (event == PD_STREAM_MESSAGE) {
        call->credit -= (int64_t)message.length + MESSAGE_COST;
        send_frame(call, PD_FRAME_MESSAGE, message.data, message.length);
        return true;
    } else if (event == PD_STREAM_END && !call->sent_end) {
        call->sent_end = true;
        send_frame(call, PD_FRAME_END, NULL, 0);
    } else if (event == PD_STREAM_CLOSED) {
        call_close(call, *pd_stream_status(call->stream));
    }
    return false;
}

static void serve_ready(void *user)
{
    pd_channel *channel = user;
    while (!pd_list_empty(&channel->ready) && pd_carrier_has_room(channel->carrier)) {
        struct call *call = PD_CONTAINER(pd_list_shift(&channel->ready), struct call, ready);
        if (send_next(call))
            pd_list_append(&channel->ready, &call->ready);
    }
}

static void give_credit(struct call *call)
{
    if (call->owed < CREDIT_STEP || !pd_stream_writable(call->stream))
        return;
    const uint64_t amount = htole64((uint64_t)call->owed);
    call->owed = 0;
    send_frame(call, PD_FRAME_CREDIT, &amount, sizeof amount);
}

static void wake(void *user)
{
    struct call *call = user;
    pd_channel *channel = call->channel;
    if (channel->host && pd_stream_status(call->stream)) {
        call_close(call, *pd_stream_status(call->stream));
        return;
    }
    give_credit(call);
    if (pd_list_empty(&call->ready))
        pd_list_append(&channel->ready, &call->ready);
    serve_ready(channel);
}

/* Returns the owner's end of the call. */
static pd_stream *call_new(pd_channel *channel, uint32_t slot, const pd_method *method)
{
    struct call *call = pd_new(struct call);
    *call = (struct call){channel, slot, .method = method, .credit = CALL_WINDOW};
    pd_list_init(&call->ready);
    channel->calls[slot] = call;
    channel->call_count++;
    pd_stream *other;
    pd_stream_pair(channel->loop, &call->stream, &other);
    pd_stream_watch(call->stream, wake, call);
    return other;
}

static int take_open(pd_channel *channel, const pd_frame *frame, pd_error *err)
{
    if (channel->host || channel->calls[frame->call] || frame->length > MAX_PATH)
        return pd_fail(err, PD_DATA_LOSS, "call %u cannot be opened", frame->call);
    pd_autofree char *path = pd_strndup(frame->payload, frame->length);
    channel->options.called(channel->options.user, path, call_new(channel, frame->call, NULL));
    return 0;
}

static int take_message(struct call *call, const pd_frame *frame, pd_error *err)
{
    if (call->received_end)
        return pd_fail(err, PD_DATA_LOSS, "a call goes on after its end");
    if (frame->type == PD_FRAME_END) {
        call->received_end = true;
        if (call->stream)
            pd_stream_end(call->stream);
        return 0;
    }
    if (call->owed >= CALL_WINDOW)
        return pd_fail(err, PD_DATA_LOSS, "a message came without credit");
    call->owed += (int64_t)frame->length + MESSAGE_COST;
    if (call->stream) {
        pd_buffer message = {0};
        pd_buffer_append(&message, frame->payload, frame->length);
        pd_stream_send_bytes(call->stream, &message);
        give_credit(call);
    }
    return 0;
}

static int take_credit(struct call *call, const pd_frame *frame, pd_error *err)
{
    uint64_t amount;
    if (pd_frame_number(frame, &amount, err) < 0)
        return -1;
    if (amount < CREDIT_STEP || amount > (uint64_t)(CALL_WINDOW - call->credit))
        return pd_fail(err, PD_DATA_LOSS, "a credit of %" PRIu64 " bytes is not due", amount);
    call->credit += (int64_t)amount;
    if (call->stream)
        pd_stream_watch(call->stream, wake, call);
    return 0;
}

static int take_frame(void *user, const pd_frame *frame, pd_error *err)
{
    pd_channel *channel = user;
    if (frame->call >= PD_CHANNEL_MAX_CALLS)
        return pd_fail(err, PD_DATA_LOSS, "the call number %u is out of range", frame->call);
    if (frame->type == PD_FRAME_OPEN)
        return take_open(channel, frame, err);
    struct call *call = channel->calls[frame->call];
    /* The host's frames may cross the guest's CLOSE. */
    if (!call && !channel->host)
        return 0;
    if (!call || call->method)
        return pd_fail(err, PD_DATA_LOSS, "call %u is not open", frame->call);
    if (frame->type == PD_FRAME_CREDIT)
        return take_credit(call, frame, err);
    if (frame->type != PD_FRAME_CLOSE)
        return take_message(call, frame, err);

    pd_error status = pd_frame_status(frame);
    if (channel->host)
        call_free(call, &status);
    else
        call_close(call, status);
    return 0;
}

static void end_calls(pd_channel *channel, const pd_error *status)
{
    for (size_t slot = 0; channel->call_count > 0; slot++)
        if (channel->calls[slot])
            call_free(channel->calls[slot], status);
}

static void report(void *user)
{
    pd_channel *channel = user;
    pd_error cause = channel->trouble;
    if (channel->failed && channel->options.failed)
        channel->options.failed(channel->options.user, &cause);
    else if (!channel->failed && channel->options.lost)
        channel->options.lost(channel->options.user, &cause);
}

static void on_lost(void *user, const pd_error *cause)
{
    pd_channel *channel = user;
    channel->trouble = *cause;
    pd_task_schedule(&channel->report);
}

static void on_ended(void *user, const pd_error *cause)
{
    pd_channel *channel = user;
    if (channel->host) {
        channel->failed = true;
        pd_error_set(&channel->trouble, PD_UNAVAILABLE, "", "the channel to the guest failed: %s",
                     cause->message);
        pd_task_schedule(&channel->report);
    }
    end_calls(channel, channel->host ? &channel->trouble : cause);
}

static void keep_time(pd_channel *channel)
{
    if (channel->ticking || channel->options.silence_ms == 0)
        return;
    channel->ticking = true;
    pd_timer_start(channel->clock, channel->options.silence_ms / SILENT_TICKS);
}

static void tick(void *user)
{
    pd_channel *channel = user;
    channel->ticking = false;
    if (channel->call_count == channel->aside_count &&
        !pd_carrier_awaits_greeting(channel->carrier))
        return;
    const pd_channel_options *options = &channel->options;
    if ((options->excused && options->excused(options->user)) ||
        pd_carrier_tick(channel->carrier) < SILENT_TICKS) {
        keep_time(channel);
        return;
    }
    pd_error cause;
    pd_error_set(&cause, PD_UNAVAILABLE, "", "the agent has been silent for %" PRId64 " ms",
                 channel->options.silence_ms);
    pd_carrier_detach(channel->carrier);
    on_ended(channel, &cause);
}

static pd_channel *channel_new(pd_loop *loop, bool host, const pd_channel_options *options)
{
    pd_channel *channel = pd_new(pd_channel);
    channel->loop = loop;
    channel->options = *options;
    channel->host = host;
    channel->carrier = pd_carrier_new(
        loop, host, &(pd_carrier_hooks){take_frame, serve_ready, on_lost, on_ended, channel});
    channel->clock = pd_timer_new(loop, tick, channel);
    pd_list_init(&channel->ready);
    pd_task_init(&channel->report, loop, report, channel);
    return channel;
}

pd_channel *pd_channel_new_host(pd_loop *loop, const pd_channel_options *options)
{
    return channel_new(loop, true, options);
}

pd_channel *pd_channel_new_guest(pd_loop *loop, const pd_channel_options *options)
{
    return channel_new(loop, false, options);
}

void pd_channel_free(pd_channel *channel, const pd_error *status)
{
    static const pd_error closed = {PD_UNAVAILABLE, "", "the channel to the guest was closed"};
    if (!channel)
        return;
    end_calls(channel, status ? status : &closed);
    pd_carrier_free(channel->carrier);
    pd_timer_free(channel->clock);
    pd_task_cancel(&channel->report);
    free(channel);
}

static int attach(pd_channel *channel, int fd, bool continued, pd_error *err)
{
    if (channel->failed) {
        pd_close(&fd);
        return pd_fail_with(err, &channel->trouble);
    }
    pd_channel_detach(channel);
    keep_time(channel);
    return pd_carrier_attach(channel->carrier, fd, continued, err);
}

int pd_channel_attach(pd_channel *channel, int fd, pd_error *err)
{
    return attach(channel, fd, false, err);
}

int pd_channel_reopen(pd_channel *channel, int fd, pd_error *err)
{
    pd_assert(!channel->host);
    return attach(channel, fd, true, err);
}

void pd_channel_detach(pd_channel *channel)
{
    pd_carrier_detach(channel->carrier);
    if (!channel->failed)
        pd_task_cancel(&channel->report);
}

static pd_stream *open_call(pd_channel *channel, const pd_method *method, bool aside)
{
    pd_assert(channel->host);
    if (channel->failed)
        return pd_stream_failed(channel->loop, &channel->trouble);
    if (channel->call_count == PD_CHANNEL_MAX_CALLS) {
        pd_error err;
        pd_error_set(&err, PD_RESOURCE_EXHAUSTED, "",
                     "the sandbox already has %d calls in progress; end some of them first",
                     PD_CHANNEL_MAX_CALLS);
        return pd_stream_failed(channel->loop, &err);
    }
    uint32_t slot = 0;
    while (channel->calls[slot])
        slot++;
    keep_time(channel);
    pd_stream *stream = call_new(channel, slot, method);
    channel->calls[slot]->aside = aside;
    channel->aside_count += aside;
    return stream;
}

pd_stream *pd_channel_call(pd_channel *channel, const pd_method *method)
{
    return open_call(channel, method, false);
}

pd_stream *pd_channel_call_aside(pd_channel *channel, const pd_method *method)
{
    return open_call(channel, method, true);
}
