/* A call in progress: a two-way stream of messages with back-pressure, on one event loop.
 *
 * A stream has two ends. Application code holds one; a transport (gRPC, HTTP, the guest channel)
 * or other application code holds the other. An end's owner sets one `wake` callback, in which it
 * does all that it can: receives until PD_STREAM_WAIT or until its own output is full, and sends
 * while the stream is writable. The callback never runs from inside a call on a stream.
 *
 * A caller sends its requests, calls pd_stream_end, and receives until PD_STREAM_CLOSED. A callee
 * sends its responses and closes with the call's status. A caller that closes first cancels. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/loop/loop.h"

/* The largest message that any transport carries. */
#define PD_MAX_MESSAGE (4 * PD_MIB)
/* How much bulk data to put in one message. */
#define PD_CHUNK_SIZE (64 * PD_KIB)

typedef struct pd_stream pd_stream;

typedef enum pd_stream_event {
    PD_STREAM_WAIT,    /* nothing now; `wake` runs when that changes */
    PD_STREAM_MESSAGE, /* the next message */
    PD_STREAM_END,    /* the peer sends no more, and still listens; said on every further receive */
    PD_STREAM_CLOSED, /* every message has been received and the peer is gone: pd_stream_status */
} pd_stream_event;

void pd_stream_pair(pd_loop *loop, pd_stream **first, pd_stream **second);

/* An end whose peer has already closed with `status`, for a call that cannot start. */
pd_stream *pd_stream_failed(pd_loop *loop, const pd_error *status);

pd_loop *pd_stream_loop(const pd_stream *stream);

/* Sets or replaces the callback. It runs once soon, and then whenever a message arrives, the peer
 * ends or closes, or a full stream has room again. */
void pd_stream_watch(pd_stream *stream, pd_callback *wake, void *user);

/* Releases this end; its callback never runs again. The peer receives what was sent, then `status`,
 * where NULL means success. Accepts a NULL stream. */
void pd_stream_close(pd_stream *stream, const pd_error *status);
/* Closes with PD_CANCELLED. */
void pd_stream_cancel(pd_stream *stream);

/* False while the peer is behind. Sending always works, so a bounded number of messages needs no
 * check. Once the peer has closed it is true, and messages are dropped: see pd_stream_status. */
bool pd_stream_writable(const pd_stream *stream);

/* Whether a relay should receive from `from`, to send on `to`. It is also true for the last
 * messages of a peer that has closed, so that nothing of a call stays behind once it is over. */
bool pd_stream_may_relay(const pd_stream *from, const pd_stream *to);

/* The bytes that wait to be received at this end, and at its peer's. */
size_t pd_stream_unread(const pd_stream *stream);
size_t pd_stream_backlog(const pd_stream *stream);

/* Takes the buffer's contents as one message. */
void pd_stream_send_bytes(pd_stream *stream, pd_buffer *message);
void pd_stream_send(pd_stream *stream, const ProtobufCMessage *message);
/* Says that this end sends no more. Harmless when repeated. */
void pd_stream_end(pd_stream *stream);

/* On PD_STREAM_MESSAGE, replaces the contents of `message`. */
pd_stream_event pd_stream_receive_bytes(pd_stream *stream, pd_buffer *message);

/* The same, decoding into `arena`; `message` points at a pointer to the descriptor's type. A
 * malformed message closes the stream with PD_INVALID_ARGUMENT, as if the peer had: pass
 * pd_stream_status to pd_stream_close, and the peer learns why. */
pd_stream_event pd_stream_receive(pd_stream *stream, const ProtobufCMessageDescriptor *descriptor,
                                  pd_arena *arena, void *message);

/* The next message without taking it, or NULL. Valid until the next receive or close. */
const pd_buffer *pd_stream_peek(const pd_stream *stream);

/* NULL while the peer is there. Afterwards its status, with code PD_OK for success, even while
 * messages wait to be received. Valid until this end is closed. */
const pd_error *pd_stream_status(const pd_stream *stream);
