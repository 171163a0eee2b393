/* How gRPC and Connect's streams frame a message: a byte of flags, a big-endian length of 32 bits,
 * and that many bytes. */
#pragma once

#include "common/base/buffer.h"

enum { ENVELOPE_COMPRESSED = 1, ENVELOPE_END_OF_STREAM = 2 };

void envelope_append(pd_buffer *out, uint8_t flags, const pd_buffer *message);

/* If `input` starts with a whole request, moves it to `message` and sets `found`. Any flag, or a
 * length over `limit`, is an error as soon as the prefix has come. */
int envelope_take(pd_buffer *input, size_t limit, pd_buffer *message, bool *found, pd_error *err);
