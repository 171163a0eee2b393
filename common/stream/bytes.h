/* A call whose messages both ways have only `bytes data = 1`, as a stream of raw bytes. Each of
 * these takes an end of the call, and returns an end that stands for it. */
#pragma once

#include "common/stream/stream.h"

pd_stream *pd_bytes_as_caller(pd_stream *call);
pd_stream *pd_bytes_as_callee(pd_stream *call);
