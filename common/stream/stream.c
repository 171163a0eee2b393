#include "common/stream/stream.h"

#include <stdlib.h>

#include "common/message/message.h"

/* An end is full when this many bytes wait for it. Each message counts a little extra, so that
 * empty ones fill it too. */
#define HIGH_WATER (2 * PD_CHUNK_SIZE)
#define MESSAGE_OVERHEAD ((size_t)64)

struct queued {
    pd_list link;
    pd_buffer message;
};

struct pd_stream {
    pd_stream *peer; /* NULL once it has closed */
    pd_task wake;
    pd_list inbox;
    size_t inbox_bytes;
    bool peer_ended;
    pd_error *status; /* the peer's */
};

static void ignore_wake(void *user)
{
    (void)user;
}

static pd_stream *end_new(pd_loop *loop)
{
    pd_stream *stream = pd_new(pd_stream);
    pd_task_init(&stream->wake, loop, ignore_wake, NULL);
    pd_list_init(&stream->inbox);
    return stream;
}

static void set_status(pd_stream *stream, const pd_error *status)
{
    if (stream->status)
        return;
    stream->status = pd_new(pd_error);
    if (status)
        *stream->status = *status;
    pd_task_schedule(&stream->wake);
}

static void drop_inbox(pd_stream *stream)
{
    for (pd_list *node; (node = pd_list_shift(&stream->inbox));) {
        struct queued *queued = PD_CONTAINER(node, struct queued, link);
        pd_buffer_done(&queued->message);
        free(queued);
    }
    stream->inbox_bytes = 0;
}

void pd_stream_pair(pd_loop *loop, pd_stream **first, pd_stream **second)
{
    *first = end_new(loop);
    *second = end_new(loop);
    (*first)->peer = *second;
    (*second)->peer = *first;
}

pd_stream *pd_stream_failed(pd_loop *loop, const pd_error *status)
{
    pd_stream *stream = end_new(loop);
    set_status(stream, status);
    return stream;
}

pd_loop *pd_stream_loop(const pd_stream *stream)
{
    return stream->wake.loop;
}

void pd_stream_watch(pd_stream *stream, pd_callback *wake, void *user)
{
    stream->wake.callback = wake;
    stream->wake.user = user;
    pd_task_schedule(&stream->wake);
}

void pd_stream_close(pd_stream *stream, const pd_error *status)
{
    if (!stream)
        return;
    if (stream->peer) {
        stream->peer->peer = NULL;
        set_status(stream->peer, status);
    }
    pd_task_cancel(&stream->wake);
    drop_inbox(stream);
    free(stream->status);
    free(stream);
}

void pd_stream_cancel(pd_stream *stream)
{
    static const pd_error cancelled = {.code = PD_CANCELLED, .message = "the call was cancelled"};
    pd_stream_close(stream, &cancelled);
}

bool pd_stream_writable(const pd_stream *stream)
{
    return !stream->peer || stream->peer->inbox_bytes < HIGH_WATER;
}

bool pd_stream_may_relay(const pd_stream *from, const pd_stream *to)
{
    return pd_stream_writable(to) || pd_list_empty(&from->inbox) || from->status;
}

size_t pd_stream_unread(const pd_stream *stream)
{
    return stream->inbox_bytes;
}

size_t pd_stream_backlog(const pd_stream *stream)
{
    return stream->peer ? stream->peer->inbox_bytes : 0;
}

void pd_stream_send_bytes(pd_stream *stream, pd_buffer *message)
{
    pd_stream *peer = stream->peer;
    if (!peer || peer->status) {
        pd_buffer_done(message);
        return;
    }
    pd_assert(!peer->peer_ended);
    struct queued *queued = pd_new(struct queued);
    queued->message = pd_buffer_take(message);
    pd_list_append(&peer->inbox, &queued->link);
    peer->inbox_bytes += queued->message.length + MESSAGE_OVERHEAD;
    pd_task_schedule(&peer->wake);
}

void pd_stream_send(pd_stream *stream, const ProtobufCMessage *message)
{
    pd_buffer bytes = {0};
    pd_message_encode(message, &bytes);
    pd_stream_send_bytes(stream, &bytes);
}

void pd_stream_end(pd_stream *stream)
{
    if (!stream->peer || stream->peer->peer_ended)
        return;
    stream->peer->peer_ended = true;
    pd_task_schedule(&stream->peer->wake);
}

pd_stream_event pd_stream_receive_bytes(pd_stream *stream, pd_buffer *message)
{
    pd_list *node = pd_list_shift(&stream->inbox);
    if (!node && stream->status)
        return PD_STREAM_CLOSED;
    if (!node)
        return stream->peer_ended ? PD_STREAM_END : PD_STREAM_WAIT;

    pd_autofree struct queued *queued = PD_CONTAINER(node, struct queued, link);
    bool was_full = stream->inbox_bytes >= HIGH_WATER;
    stream->inbox_bytes -= queued->message.length + MESSAGE_OVERHEAD;
    if (was_full && stream->inbox_bytes < HIGH_WATER && stream->peer)
        pd_task_schedule(&stream->peer->wake);
    pd_buffer_done(message);
    *message = queued->message;
    return PD_STREAM_MESSAGE;
}

pd_stream_event pd_stream_receive(pd_stream *stream, const ProtobufCMessageDescriptor *descriptor,
                                  pd_arena *arena, void *message)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_stream_event event = pd_stream_receive_bytes(stream, &bytes);
    pd_error err;
    if (event != PD_STREAM_MESSAGE ||
        pd_message_decode(descriptor, bytes.data, bytes.length, arena, message, &err) == 0)
        return event;

    drop_inbox(stream);
    free(pd_take(stream->status));
    set_status(stream, &err);
    return PD_STREAM_CLOSED;
}

const pd_buffer *pd_stream_peek(const pd_stream *stream)
{
    if (pd_list_empty(&stream->inbox))
        return NULL;
    return &PD_CONTAINER(stream->inbox.next, struct queued, link)->message;
}

const pd_error *pd_stream_status(const pd_stream *stream)
{
    return stream->status;
}
