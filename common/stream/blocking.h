/* A stream for straight-line code on another thread than the loop's, which must keep turning. */
#pragma once

#include "common/stream/stream.h"

typedef struct pd_blocking pd_blocking;

typedef struct pd_blocking_options {
    pd_loop *loop;
    int64_t patience_ms; /* a send or receive that waits longer fails */
    /* May be NULL. Once it is true, every wait fails with PD_UNAVAILABLE within a moment. */
    const _Atomic bool *interrupted;
} pd_blocking_options;

/* Has the loop call `open`, and takes the end that it returns. */
pd_blocking *pd_blocking_open(const pd_blocking_options *options, pd_stream *(*open)(void *user),
                              void *user);
/* The same for a callee's end, for which the end of the requests counts as the call ending well. */
pd_blocking *pd_blocking_accept(const pd_blocking_options *options, pd_stream *stream);
/* Frees it, and closes the stream with `status`, where NULL means success. */
void pd_blocking_close(pd_blocking *call, const pd_error *status);
/* Cancels the call unless it is over. */
void pd_blocking_free(pd_blocking *call);
PD_DEFINE_CLEANUP(pd_blocking, pd_blocking_free)

/* Waits for room. If the peer has failed, so does this; if it has succeeded, the message is
 * dropped. NULL says that no more will be sent. */
int pd_blocking_send(pd_blocking *call, const ProtobufCMessage *message, pd_error *err);

/* Returns 1 with a message, as for pd_stream_receive, or 0 once the call has ended well. */
int pd_blocking_receive(pd_blocking *call, const ProtobufCMessageDescriptor *descriptor,
                        pd_arena *arena, void *message, pd_error *err);

/* Waits up to `wait_ms` for a message or for the peer to close, and says whether either came. */
bool pd_blocking_poll(pd_blocking *call, int64_t wait_ms);
