#include "services/template-builder/disk/tar.h"

#include <archive.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { READ_SIZE = 256 * PD_KIB };

/* One of libarchive's readers only decompresses, so that its output can be counted and hashed on
 * the way to the other. */
struct tar_reader {
    file_span file;
    struct archive *decompressor, *entries;
    bool drained;
    hasher *hash;
    uint64_t *unpacked, limit;
    pd_error failure; /* the first that a callback met */
    uint8_t buffer[READ_SIZE];
};

static int explain(tar_reader *self, struct archive *source, pd_error *err)
{
    const char *cause = archive_error_string(source);
    if (!self->failure.code)
        (void)image_invalid(&self->failure,
                            "it is damaged, or no tar file that is plain, gzip or zstd (%s)",
                            cause ? cause : "it ends early");
    return pd_fail_with(err, &self->failure);
}

static la_ssize_t read_file(struct archive *reader, void *user, const void **data)
{
    (void)reader;
    tar_reader *self = user;
    *data = self->buffer;
    return file_span_read(&self->file, self->buffer, sizeof self->buffer, &self->failure);
}

static la_ssize_t read_plain(struct archive *reader, void *user, const void **data)
{
    (void)reader;
    tar_reader *self = user;
    if (self->drained)
        return 0;
    size_t size;
    int status = archive_read_data_block(self->decompressor, data, &size, &(la_int64_t){0});
    self->drained = status == ARCHIVE_EOF;
    if (status != ARCHIVE_OK)
        return self->drained ? 0 : explain(self, self->decompressor, NULL);
    if ((*self->unpacked += size) > self->limit)
        return image_over_size(self->limit, &self->failure);
    hasher_add(self->hash, *data, size);
    return (la_ssize_t)size;
}

static int start(tar_reader *self, pd_error *err)
{
    pd_assert(self->decompressor && self->entries);
    archive_read_support_filter_gzip(self->decompressor);
    archive_read_support_filter_zstd(self->decompressor);
    archive_read_support_format_empty(self->decompressor);
    archive_read_support_format_raw(self->decompressor);
    if (archive_read_open(self->decompressor, self, NULL, read_file, NULL) != ARCHIVE_OK)
        return explain(self, self->decompressor, err);
    /* The inner ones' output could not be counted. */
    if (archive_filter_count(self->decompressor) > 2)
        return image_invalid(err, "it is compressed more than once");
    int status = archive_read_next_header(self->decompressor, &(struct archive_entry *){0});
    self->drained = status == ARCHIVE_EOF;
    if (status < ARCHIVE_OK)
        return explain(self, self->decompressor, err);

    archive_read_support_format_empty(self->entries);
    archive_read_support_format_tar(self->entries);
    if (archive_read_open(self->entries, self, NULL, read_plain, NULL) != ARCHIVE_OK)
        return explain(self, self->entries, err);
    return 0;
}

tar_reader *tar_open(file_span file, uint64_t *unpacked, uint64_t limit, pd_error *err)
{
    pd_auto(tar_reader) tar_reader *self = pd_new(tar_reader);
    self->file = file;
    self->decompressor = archive_read_new();
    self->entries = archive_read_new();
    self->hash = hasher_new();
    self->unpacked = unpacked;
    self->limit = limit;
    return start(self, err) < 0 ? NULL : pd_take(self);
}

void tar_free(tar_reader *self)
{
    archive_read_free(self->entries);
    archive_read_free(self->decompressor);
    EVP_MD_CTX_free(self->hash);
    free(self);
}

int tar_next(tar_reader *self, struct archive_entry **entry, pd_error *err)
{
    int status = archive_read_next_header(self->entries, entry);
    /* It warns when it leaves a name that is not ASCII as it is, which is what we want. */
    if (status == ARCHIVE_WARN && archive_errno(self->entries) == EILSEQ)
        status = ARCHIVE_OK;
    if (status < ARCHIVE_OK || self->failure.code)
        return explain(self, self->entries, err);
    return status == ARCHIVE_OK;
}

int tar_read(void *given, uint64_t *offset, const void **data, size_t *size, pd_error *err)
{
    tar_reader *self = given;
    la_int64_t at = 0;
    int status = archive_read_data_block(self->entries, data, size, &at);
    *offset = (uint64_t)at;
    return status < ARCHIVE_OK ? explain(self, self->entries, err) : status == ARCHIVE_OK;
}

int tar_finish(tar_reader *self, digest *whole, pd_error *err)
{
    while (!self->drained)
        if (read_plain(NULL, self, &(const void *){0}) < 0)
            return pd_fail_with(err, &self->failure);
    *whole = hasher_finish(self->hash);
    return 0;
}

int tar_clean_path(const char *path, char clean[DISK_MAX_PATH + 1], pd_error *err)
{
    if (!path || strlen(path) > DISK_MAX_PATH)
        return image_invalid(err, "a path is missing, or longer than %d bytes", DISK_MAX_PATH);
    size_t used = 0;
    for (const char *part = path; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && memcmp(part, "..", 2) == 0) {
            if (used == 0)
                return image_invalid(err, "the path '%.200s' leads outside the image", path);
            const char *slash = memrchr(clean, '/', used);
            used = slash ? (size_t)(slash - clean) : 0;
        } else if (length > 1 || (length == 1 && *part != '.')) {
            if (used)
                clean[used++] = '/';
            memcpy(clean + used, part, length);
            used += length;
        }
        part += length;
    }
    clean[used] = '\0';
    return 0;
}
