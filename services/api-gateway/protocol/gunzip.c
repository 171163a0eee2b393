#include "services/api-gateway/protocol/gunzip.h"

#include <stdlib.h>
#include <zlib.h>

/* zlib's way to ask for the gzip wrapper. */
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

struct gunzip {
    z_stream zlib;
    bool member_ended;
};

struct gunzip *gunzip_new(void)
{
    struct gunzip *gunzip = pd_new(struct gunzip);
    pd_assert(inflateInit2(&gunzip->zlib, GZIP_WINDOW_BITS) == Z_OK);
    return gunzip;
}

void gunzip_free(struct gunzip *gunzip)
{
    if (gunzip)
        inflateEnd(&gunzip->zlib);
    free(gunzip);
}

int gunzip_run(struct gunzip *gunzip, pd_buffer *in, size_t limit, pd_buffer *out, pd_error *err)
{
    z_stream *zlib = &gunzip->zlib;
    zlib->next_out = pd_buffer_reserve(out, limit);
    zlib->avail_out = (uInt)limit;
    do {
        if (gunzip->member_ended && in->length == 0)
            break;
        /* Several members in a row are one file. */
        if (gunzip->member_ended)
            inflateReset(zlib);
        zlib->next_in = in->data;
        zlib->avail_in = (uInt)in->length;
        int result = inflate(zlib, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            return pd_fail(err, PD_INVALID_ARGUMENT, "the body is not valid gzip: %s",
                           zlib->msg ? zlib->msg : zError(result));
        gunzip->member_ended = result == Z_STREAM_END;
        pd_buffer_consume(in, in->length - zlib->avail_in);
    } while (in->length > 0 && zlib->avail_out > 0);
    pd_buffer_commit(out, limit - zlib->avail_out);
    return 0;
}

int gunzip_check_end(const struct gunzip *gunzip, pd_error *err)
{
    if (!gunzip->member_ended)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the gzip data is cut short");
    return 0;
}
