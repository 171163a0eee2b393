/* Overwrites values in a run of bytes that comes in pieces. The filler has the same length: it is
 * asterisks, or their base64 where the value was in base64. The result does not depend on where
 * the pieces were cut. */
#pragma once

#include "common/base/buffer.h"
#include "common/scrub/needles.h"

/* Set `wanted` in a zeroed one. The search may change between calls. */
typedef struct pd_masker {
    const pd_search *wanted;
    bool has_found;
    pd_buffer held; /* what could still begin a value */
    size_t covered; /* of the next bytes, how many belong to a value that was found */
    const char *filler;
    size_t phase;
} pd_masker;

/* Appends to `out` all that is settled. After `last`, that is everything, and a new run begins. */
void pd_masker_push(pd_masker *mask, const void *data, size_t length, bool last, pd_buffer *out);
void pd_masker_done(pd_masker *mask);

/* A masked copy of a whole text. */
char *pd_mask_text(const pd_search *wanted, const char *text, pd_arena *arena);
