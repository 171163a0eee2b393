/* What layers and records both need of the host's file system. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "common/base/error.h"

/* Starts every stored file. Numbers are little-endian. */
typedef struct format_stamp {
    char magic[12];
    uint32_t version;
} format_stamp;

/* Reads a header that starts with a stamp. One that was never finished gives PD_DATA_LOSS, and
 * one of another version PD_FAILED_PRECONDITION. */
int disk_read_header(int fd, const format_stamp *expected, void *header, size_t size,
                     pd_error *err);

/* All `length` bytes. A file that is too short gives PD_DATA_LOSS. */
int disk_read(int fd, void *out, size_t length, uint64_t offset, pd_error *err);
int disk_write(int fd, const void *data, size_t length, uint64_t offset, pd_error *err);

/* Calls `visit` on the parts of [start, end) that are not holes, in pieces of bounded size. */
typedef int disk_data_visitor(void *context, const void *data, size_t length, uint64_t offset,
                              pd_error *err);
int disk_each_data(int fd, uint64_t start, uint64_t end, disk_data_visitor *visit, void *context,
                   pd_error *err);

/* Closes an unlinked file without waiting for the file system to free a great many blocks. */
void disk_discard(int fd);
