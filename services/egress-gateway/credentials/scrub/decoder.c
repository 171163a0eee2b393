#include "services/egress-gateway/credentials/scrub/decoder.h"

#include <brotli/decode.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>

#define ZLIB_CONST
#include <zlib.h>

#include "common/stream/stream.h"

/* 8 MiB, which is the most that HTTP allows zstd. */
enum { ZSTD_WINDOW_LOG = 23, GZIP_FIRST_BYTE = 0x1f, GZIP_WRAPPER = 16 };

struct decoder {
    coding kind;
    bool started;
    bool at_end;   /* of a stream, which another may follow */
    bool ignoring; /* what follows the last stream */
    bool filled;
    z_stream zlib;
    BrotliDecoderState *brotli;
    ZSTD_DCtx *zstd;
};

/* What is left of the input, and of the room for output. */
struct step {
    const uint8_t *in;
    size_t in_left;
    uint8_t *out;
    size_t out_left;
};

coding coding_named(const char *name)
{
    /* S3 stores the label aws-chunked, which an upload had, with objects that are not. */
    static const struct {
        const char *name;
        coding kind;
    } known[] = {
        {"identity", CODING_IDENTITY}, {"none", CODING_IDENTITY}, {"aws-chunked", CODING_IDENTITY},
        {"gzip", CODING_GZIP},         {"x-gzip", CODING_GZIP},   {"deflate", CODING_DEFLATE},
        {"br", CODING_BROTLI},         {"zstd", CODING_ZSTD},
    };
    size_t length = strcspn(name, "; \t");
    for (size_t i = 0; i < PD_COUNT(known); i++)
        if (strlen(known[i].name) == length && memcmp(known[i].name, name, length) == 0)
            return known[i].kind;
    return CODING_UNKNOWN;
}

decoder *decoder_new(coding kind)
{
    pd_assert(kind > CODING_IDENTITY);
    decoder *reader = pd_new(decoder);
    reader->kind = kind;
    return reader;
}

void decoder_free(decoder *reader)
{
    if (!reader)
        return;
    if (reader->zlib.state)
        inflateEnd(&reader->zlib);
    if (reader->brotli)
        BrotliDecoderDestroyInstance(reader->brotli);
    ZSTD_freeDCtx(reader->zstd);
    free(reader);
}

static void start(decoder *reader, uint8_t first_byte)
{
    reader->started = true;
    if (reader->kind == CODING_BROTLI) {
        reader->brotli = BrotliDecoderCreateInstance(NULL, NULL, NULL);
        pd_assert(reader->brotli);
    } else if (reader->kind == CODING_ZSTD) {
        reader->zstd = ZSTD_createDCtx();
        pd_assert(reader->zstd);
        ZSTD_DCtx_setParameter(reader->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_LOG);
    } else {
        bool wrapped = (first_byte & 0x8f) == Z_DEFLATED;
        int bits = reader->kind == CODING_GZIP ? MAX_WBITS + GZIP_WRAPPER
                   : wrapped                   ? MAX_WBITS
                                               : -MAX_WBITS;
        pd_assert(inflateInit2(&reader->zlib, bits) == Z_OK);
    }
}

/* Each of these gives the library's complaint, or NULL. */
static const char *run_zlib(decoder *reader, struct step *step)
{
    z_stream *zlib = &reader->zlib;
    if (reader->at_end)
        inflateReset(zlib);
    zlib->next_in = step->in;
    zlib->avail_in = (uInt)step->in_left;
    zlib->next_out = step->out;
    zlib->avail_out = (uInt)step->out_left;
    int result = inflate(zlib, Z_SYNC_FLUSH);
    step->in_left = zlib->avail_in;
    step->out_left = zlib->avail_out;
    reader->at_end = result == Z_STREAM_END;
    return reader->at_end || result == Z_OK || result == Z_BUF_ERROR ? NULL : zError(result);
}

static const char *run_brotli(decoder *reader, struct step *step)
{
    BrotliDecoderResult result = BrotliDecoderDecompressStream(
        reader->brotli, &step->in_left, &step->in, &step->out_left, &step->out, NULL);
    reader->at_end = result == BROTLI_DECODER_RESULT_SUCCESS;
    return result == BROTLI_DECODER_RESULT_ERROR
               ? BrotliDecoderErrorString(BrotliDecoderGetErrorCode(reader->brotli))
               : NULL;
}

static const char *run_zstd(decoder *reader, struct step *step)
{
    ZSTD_inBuffer in = {step->in, step->in_left};
    ZSTD_outBuffer out = {step->out, step->out_left};
    size_t result = ZSTD_decompressStream(reader->zstd, &out, &in);
    step->in_left -= in.pos;
    step->out_left -= out.pos;
    reader->at_end = result == 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

static bool may_follow(coding kind, uint8_t first_byte)
{
    return kind == CODING_ZSTD || (kind == CODING_GZIP && first_byte == GZIP_FIRST_BYTE);
}

int decoder_run(decoder *reader, const uint8_t *data, size_t length, size_t *used, pd_buffer *out,
                pd_error *err)
{
    *used = length = PD_MIN(length, PD_CHUNK_SIZE);
    if (length > 0 && reader->at_end && !may_follow(reader->kind, data[0]))
        reader->ignoring = true;
    if (reader->ignoring || (length == 0 && !reader->filled))
        return 0;
    if (!reader->started)
        start(reader, data[0]);

    struct step step = {data, length, pd_buffer_reserve(out, PD_CHUNK_SIZE), PD_CHUNK_SIZE};
    const char *complaint = reader->brotli ? run_brotli(reader, &step)
                            : reader->zstd ? run_zstd(reader, &step)
                                           : run_zlib(reader, &step);
    if (complaint)
        return pd_fail(err, PD_DATA_LOSS,
                       "the response cannot be decompressed (%s), so secrets cannot be removed "
                       "from it",
                       complaint);
    *used = length - step.in_left;
    pd_buffer_commit(out, PD_CHUNK_SIZE - step.out_left);
    reader->filled = step.out_left == 0 && !reader->at_end;
    return 0;
}

bool decoder_has_more(const decoder *reader)
{
    return reader->filled;
}

int decoder_finish(const decoder *reader, pd_error *err)
{
    if (reader->started && !reader->at_end)
        return pd_fail(err, PD_DATA_LOSS, "the response's compressed data ends too early");
    return 0;
}
