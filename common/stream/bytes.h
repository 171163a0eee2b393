/* A call whose messages both ways have only `bytes data = 1`, as a stream of raw bytes. Each of
 * these takes an end of the call, and returns an end that stands for it. */
#pragma once

#include "common/stream/stream.h"

pd_stream *pd_bytes_as_caller(pd_stream *call);
/* gRPC does not tell a caller that its callee sends no more, so see pd_pump_hooks.end_closes. */
pd_stream *pd_bytes_as_callee(pd_stream *call, bool (*end_closes)(void *user), void *user);
