/* Reads a tar file that is plain, or compressed with gzip or zstd. */
#pragma once

#include <archive_entry.h>

#include "services/template-builder/disk/digest.h"
#include "services/template-builder/disk/limits.h"

typedef struct tar_reader tar_reader;

/* What it unpacks is added to `*unpacked`, which may not pass `limit`. */
tar_reader *tar_open(file_span file, uint64_t *unpacked, uint64_t limit, pd_error *err);
void tar_free(tar_reader *self);
PD_DEFINE_CLEANUP(tar_reader, tar_free)

/* Both return 1, or 0 at the end. Results last until the next call. Names are the file's own bytes
 * as long as the process has the C locale. */
int tar_next(tar_reader *self, struct archive_entry **entry, pd_error *err);
/* An inode_source, for the entry's contents. */
int tar_read(void *given, uint64_t *offset, const void **data, size_t *size, pd_error *err);

/* After the last entry: the digest of the whole file, uncompressed. */
int tar_finish(tar_reader *self, digest *whole, pd_error *err);

/* Makes a path relative to the root, without ".", ".." or empty parts; the root itself is "". It
 * refuses one that climbs out. */
int tar_clean_path(const char *path, char clean[DISK_MAX_PATH + 1], pd_error *err);
