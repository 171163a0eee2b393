/* Base64 as JOSE has it: URL-safe, and without padding. */
#pragma once

#include <stdbool.h>

#include "common/base/buffer.h"

void pd_base64url_encode(pd_buffer *out, const void *data, size_t length);

/* Appends to `out`. Any bytes have one encoding, and it refuses all others. */
bool pd_base64url_decode(pd_buffer *out, const char *text, size_t length);
