#include "services/snapshot-store/format/block.h"

#include <endian.h>
#include <string.h>
#include <zstd.h>

enum { VERSION = 1, QUICK_LEVEL = 1, THOROUGH_LEVEL = 6, ENTRY_HEADER = NAME_BYTES + 2 };

struct header {
    char magic[3];
    uint8_t version;
    uint32_t length; /* of the sealed bytes that follow; big-endian */
};

bool block_add(pd_buffer *plain, const struct chunk *chunk)
{
    if (plain->length + ENTRY_HEADER + chunk->contents.length > BLOCK_CAPACITY)
        return false;
    const uint16_t length = htobe16((uint16_t)chunk->contents.length);
    if (plain->length == 0)
        pd_buffer_reserve(plain, BLOCK_CAPACITY);
    pd_buffer_append(plain, &chunk->name, sizeof chunk->name);
    pd_buffer_append(plain, &length, sizeof length);
    pd_buffer_append(plain, chunk->contents.data, chunk->contents.length);
    return true;
}

bool block_next(struct span *rest, struct chunk *chunk)
{
    const uint8_t *entry = rest->data;
    if (rest->length < ENTRY_HEADER)
        return false;
    size_t length = (size_t)entry[NAME_BYTES] << 8 | entry[NAME_BYTES + 1];
    if (length > rest->length - ENTRY_HEADER)
        return false;
    memcpy(&chunk->name, entry, NAME_BYTES);
    chunk->contents = (struct span){entry + ENTRY_HEADER, length};
    *rest = (struct span){entry + ENTRY_HEADER + length, rest->length - ENTRY_HEADER - length};
    return true;
}

void codec_done(struct codec *codec)
{
    ZSTD_freeCCtx(codec->compressor);
    ZSTD_freeDCtx(codec->decompressor);
    pd_buffer_done(&codec->compressed);
}

void block_seal(struct codec *codec, const struct keys *keys, const pd_buffer *plain,
                pd_buffer *pack)
{
    if (!codec->compressor)
        codec->compressor = ZSTD_createCCtx();
    pd_assert(codec->compressor);
    size_t bound = ZSTD_compressBound(plain->length);
    pd_buffer_truncate(&codec->compressed, 0);
    uint8_t *compressed = pd_buffer_reserve(&codec->compressed, bound);
    size_t length =
        ZSTD_compressCCtx(codec->compressor, compressed, bound, plain->data, plain->length,
                          codec->thorough ? THOROUGH_LEVEL : QUICK_LEVEL);
    pd_assert(!ZSTD_isError(length));

    const struct header header = {{'P', 'D', 'B'}, VERSION, htobe32(length + SEAL_OVERHEAD)};
    pd_buffer_append(pack, &header, sizeof header);
    keys_seal(keys, (struct span){&header, sizeof header}, (struct span){compressed, length}, pack);
}

int block_open(struct codec *codec, const struct keys *keys, struct span sealed, pd_buffer *plain,
               pd_error *err)
{
    const size_t skip = sizeof(struct header);
    const uint8_t *bytes = sealed.data;
    pd_buffer_truncate(&codec->compressed, 0);
    if (sealed.length < skip ||
        !keys_unseal(keys, (struct span){bytes, skip},
                     (struct span){bytes + skip, sealed.length - skip}, &codec->compressed))
        return pd_fail(err, PD_DATA_LOSS, "it fails authentication");
    uint8_t version = bytes[offsetof(struct header, version)];
    if (version != VERSION)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "a pack has format %u, which is newer than this store; upgrade it", version);

    if (!codec->decompressor)
        codec->decompressor = ZSTD_createDCtx();
    pd_assert(codec->decompressor);
    pd_buffer_truncate(plain, 0);
    size_t length =
        ZSTD_decompressDCtx(codec->decompressor, pd_buffer_reserve(plain, BLOCK_CAPACITY),
                            BLOCK_CAPACITY, codec->compressed.data, codec->compressed.length);
    if (ZSTD_isError(length))
        return pd_fail(err, PD_DATA_LOSS, "it does not decompress: %s", ZSTD_getErrorName(length));
    pd_buffer_commit(plain, length);
    return 0;
}
