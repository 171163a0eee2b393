/* One request and one response over a stream, for callers on the event loop. */
#pragma once

#include "common/stream/stream.h"

typedef struct pd_unary pd_unary;

/* Exactly one of `response` and `err` is NULL. Both last only for the call. */
typedef void pd_unary_callback(void *user, const void *response, const pd_error *err);

/* Takes `stream`, sends `request` and ends. `done` runs once, and never from inside this call. The
 * result is valid until then. A `timeout_ms` of 0 means none. */
pd_unary *pd_unary_start(pd_stream *stream, const ProtobufCMessage *request,
                         const ProtobufCMessageDescriptor *response, int64_t timeout_ms,
                         pd_unary_callback *done, void *user);

/* Cancels a call whose `done` has not run; it never will. Accepts NULL. */
void pd_unary_cancel(pd_unary *call);
