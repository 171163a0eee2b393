/* Decompresses in bounded steps, with a window of at most 16 MiB. */
#pragma once

#include "common/base/buffer.h"

typedef enum coding {
    CODING_UNKNOWN,
    CODING_IDENTITY,
    CODING_GZIP,
    CODING_DEFLATE, /* with or without zlib's wrapper */
    CODING_BROTLI,
    CODING_ZSTD,
} coding;

/* `name` is in lower case. Parameters after it, such as a weight, are ignored. */
coding coding_named(const char *name);

typedef struct decoder decoder;

/* For a coding that compresses. */
decoder *decoder_new(coding kind);
void decoder_free(decoder *reader);
PD_DEFINE_CLEANUP(decoder, decoder_free)

/* Appends at most PD_CHUNK_SIZE bytes to `out`, and says how much of `data` it used. */
int decoder_run(decoder *reader, const uint8_t *data, size_t length, size_t *used, pd_buffer *out,
                pd_error *err);

/* Whether another run may give output without more input. */
bool decoder_has_more(const decoder *reader);

/* Fails if the input may not end here. No input at all is an empty body. */
int decoder_finish(const decoder *reader, pd_error *err);
