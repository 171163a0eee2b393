#pragma once

#include "common/stream/stream.h"

/* Takes a caller's end, and lets its callee finish in peace: ends it, and drops what still comes.
 * It is cancelled after `patience_ms`, or once more than PD_CHUNK_SIZE bytes have come. */
void pd_stream_linger(pd_stream *stream, int64_t patience_ms);
