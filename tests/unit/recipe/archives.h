/* Tar archives for tests, written by libarchive. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"

struct member {
    const char *path; /* NULL ends a list */
    const char *data;
    uint32_t mode;    /* 0 is a file with 0644 */
    const char *link; /* a hard one, unless the mode says otherwise */
    uint32_t owner;
    int64_t time;
    int64_t size; /* in place of the length of `data` */
};

#define MEMBERS(...) ((const struct member[]){__VA_ARGS__, {0}})

/* `filter` is one of libarchive's names, or NULL. */
pd_buffer archive_of(const struct member *members, const char *filter);

/* A descriptor that reads these bytes. */
int descriptor_of(const pd_buffer *bytes);
