/* What an image may hold, and how one is refused. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"
#include "common/base/reason.h"

/* Raise it whenever the same layers would give other bytes. */
#define DISK_FORMAT 1

#define DISK_MAX_SIZE_MIB (200 * 1024)
#define DISK_MAX_ENTRIES 10000000
#define DISK_MAX_DEPTH 256
#define DISK_MAX_PATH 4095

typedef struct disk_limits {
    uint64_t bytes;   /* of all layers unpacked, and of the blocks that they take */
    uint64_t entries; /* of all layers, with the directories that they imply */
} disk_limits;

#define image_invalid(err, ...)                                                                    \
    pd_fail_reason(err, PD_INVALID_ARGUMENT, PD_REASON_IMAGE_INVALID, __VA_ARGS__)
#define image_too_large(err, ...)                                                                  \
    pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_IMAGE_TOO_LARGE, __VA_ARGS__)

static inline int image_over_size(uint64_t limit, pd_error *err)
{
    return image_too_large(err, "it takes more than %ju MiB, the limit that images.max_size sets",
                           (uintmax_t)(limit >> 20));
}
