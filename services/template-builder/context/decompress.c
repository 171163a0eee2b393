#include "services/template-builder/context/decompress.h"

#include <archive.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_SIZE = 65536,
    /* As libzstd allows by default. `xz -9` needs 65. */
    MAX_XZ_MEMORY_MIB = 128,
    /* libarchive keeps all of a gzip header in memory, however long it is. */
    MAX_IDLE_MIB = 4,
};

struct decompressor {
    packed_source *source;
    void *user;
    ssize_t (*read)(decompressor *self, const void **data);
    const void *first; /* was read to tell the format, and is yet to be taken */
    ssize_t first_size;
    size_t idle_bytes; /* taken since the last output */
    bool drained;
    pd_error failure;
    struct archive *filter;
    lzma_stream xz; /* libarchive's decoder would take any memory that a stream asks for */
    uint8_t plain[BLOCK_SIZE];
};

static ssize_t read_packed(decompressor *self, const void **data)
{
    if (self->first) {
        *data = pd_take(self->first);
        return self->first_size;
    }
    ssize_t count = self->source(self->user, data, &self->failure);
    if (count > 0 && (self->idle_bytes += (size_t)count) > MAX_IDLE_MIB * PD_MIB)
        return pd_fail(&self->failure, PD_RESOURCE_EXHAUSTED,
                       "more than %d MiB of it in a row unpack to nothing", MAX_IDLE_MIB);
    return count;
}

static ssize_t read_xz(decompressor *self, const void **data)
{
    lzma_stream *xz = &self->xz;
    *data = xz->next_out = self->plain;
    xz->avail_out = BLOCK_SIZE;
    while (xz->avail_out == BLOCK_SIZE && !self->drained) {
        if (xz->avail_in == 0) {
            const void *packed = NULL;
            ssize_t count = read_packed(self, &packed);
            if (count < 0)
                return -1;
            xz->next_in = packed;
            xz->avail_in = (size_t)count;
        }
        lzma_ret result = lzma_code(xz, xz->avail_in ? LZMA_RUN : LZMA_FINISH);
        if (result == LZMA_MEMLIMIT_ERROR)
            return pd_fail(&self->failure, PD_RESOURCE_EXHAUSTED,
                           "it needs more than %d MiB of memory to unpack; compress it with a "
                           "smaller dictionary",
                           MAX_XZ_MEMORY_MIB);
        if (result != LZMA_OK && result != LZMA_STREAM_END)
            return pd_fail(&self->failure, PD_INVALID_ARGUMENT, "its xz stream is broken");
        self->drained = result == LZMA_STREAM_END;
    }
    return (ssize_t)(BLOCK_SIZE - xz->avail_out);
}

static la_ssize_t feed_filter(struct archive *filter, void *user, const void **data)
{
    (void)filter;
    return read_packed(user, data);
}

static int fail_filter(decompressor *self)
{
    const char *cause = archive_error_string(self->filter);
    if (self->failure.code != PD_OK)
        return -1;
    return pd_fail(&self->failure, PD_INVALID_ARGUMENT, "%s", cause ? cause : "it ends early");
}

static ssize_t read_filtered(decompressor *self, const void **data)
{
    *data = self->plain;
    size_t size = 0;
    int status = archive_read_data_block(self->filter, data, &size, &(la_int64_t){0});
    self->drained = status == ARCHIVE_EOF;
    return status < ARCHIVE_OK ? fail_filter(self) : (ssize_t)size;
}

/* Left to choose, libarchive would stack filters for as long as one fits, each with its window. */
static int open_filter(decompressor *self, int code)
{
    self->read = read_filtered;
    self->filter = archive_read_new();
    pd_assert(self->filter);
    archive_read_support_format_raw(self->filter);
    if (archive_read_append_filter(self->filter, code) != ARCHIVE_OK ||
        archive_read_open(self->filter, self, NULL, feed_filter, NULL) != ARCHIVE_OK ||
        archive_read_next_header(self->filter, &(struct archive_entry *){0}) != ARCHIVE_OK)
        return fail_filter(self);
    return 0;
}

static bool has_at(const decompressor *self, size_t offset, const char *magic)
{
    return (size_t)self->first_size >= offset + strlen(magic) &&
           memcmp((const char *)self->first + offset, magic, strlen(magic)) == 0;
}

static int start(decompressor *self)
{
    if ((self->first_size = self->source(self->user, &self->first, &self->failure)) < 0)
        return -1;
    if (has_at(self, 0, "\x1f\x8b\x08"))
        return open_filter(self, ARCHIVE_FILTER_GZIP);
    if (has_at(self, 0, "BZh") && has_at(self, 4, "1AY&SY"))
        return open_filter(self, ARCHIVE_FILTER_BZIP2);
    /* The latter is a skippable frame, with which pzstd begins. */
    if (has_at(self, 0, "\x28\xb5\x2f\xfd") || has_at(self, 1, "\x2a\x4d\x18"))
        return open_filter(self, ARCHIVE_FILTER_ZSTD);
    self->read = has_at(self, 0, "\3757zXZ") ? read_xz : read_packed;
    if (self->read == read_xz &&
        lzma_stream_decoder(&self->xz, MAX_XZ_MEMORY_MIB * PD_MIB, LZMA_CONCATENATED) != LZMA_OK)
        return pd_fail(&self->failure, PD_INTERNAL, "cannot start an xz decoder");
    return 0;
}

decompressor *decompressor_new(packed_source *source, void *user)
{
    decompressor *self = pd_new(decompressor);
    self->source = source;
    self->user = user;
    return self;
}

void decompressor_free(decompressor *self)
{
    archive_read_free(self->filter);
    lzma_end(&self->xz);
    free(self);
}

ssize_t decompressor_read(decompressor *self, const void **data, pd_error *err)
{
    if (self->failure.code != PD_OK || (!self->read && start(self) < 0))
        return pd_fail_with(err, &self->failure);
    self->idle_bytes = 0;
    ssize_t count = self->drained ? 0 : self->read(self, data);
    return count < 0 ? pd_fail_with(err, &self->failure) : count;
}
