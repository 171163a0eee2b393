/* How gRPC and Connect's streams frame a message: a byte of flags, a big-endian length of 32 bits,
 * and that many bytes. */
#pragma once

#include "common/base/buffer.h"

enum { ENVELOPE_COMPRESSED = 1, ENVELOPE_END_OF_STREAM = 2 };

void envelope_append(pd_buffer *out, uint8_t flags, const pd_buffer *message);

enum envelope_kind { ENVELOPE_INCOMPLETE, ENVELOPE_PLAIN, ENVELOPE_PACKED };

/* If `input` starts with a whole request, moves it to `message`. A flag that no request has, or a
 * length over `limit`, is an error as soon as the prefix has come. */
int envelope_take(pd_buffer *input, size_t limit, pd_buffer *message, enum envelope_kind *kind,
                  pd_error *err);

/* Replaces a gzipped message by its contents. Those may not exceed `limit`, nor be so much larger
 * that a client who has yet to authenticate could make the server work at no cost of its own. */
int envelope_unpack(pd_buffer *message, size_t limit, pd_error *err);
