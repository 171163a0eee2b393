/* A block is a few chunks with their names, compressed and sealed together. A pack is a run of
 * blocks. */
#pragma once

#include "services/snapshot-store/format/keys.h"

/* Of a block's plain form: sixteen pages. */
enum { BLOCK_CAPACITY = 16 * (NAME_BYTES + 2 + PAGE_BYTES) };

struct chunk {
    struct name name;
    struct span contents;
};

/* False if the block has no room for it. */
bool block_add(pd_buffer *plain, const struct chunk *chunk);

/* Takes the first chunk off `rest`, which starts as a whole plain block. False at the end. */
bool block_next(struct span *rest, struct chunk *chunk);

/* Holds zstd's working memory. A zeroed one is ready; it is for one thread at a time. */
struct codec {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    pd_buffer compressed;
    bool thorough; /* it seals smaller blocks, more slowly */
};

void codec_done(struct codec *codec);

/* Appends the block to `pack`. */
void block_seal(struct codec *codec, const struct keys *keys, const pd_buffer *plain,
                pd_buffer *pack);

/* Replaces the contents of `plain`. Fails with PD_DATA_LOSS if a single bit is wrong. */
int block_open(struct codec *codec, const struct keys *keys, struct span sealed, pd_buffer *plain,
               pd_error *err);
