/* Where a VMM has its guest's RAM. Pure. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

#define MAX_RAM_MAPPINGS 16

typedef struct ram_mapping {
    uint64_t address; /* in the VMM */
    uint64_t offset;  /* in the RAM file */
    uint64_t length;
} ram_mapping;

typedef struct ram_mappings {
    ram_mapping each[MAX_RAM_MAPPINGS]; /* in order of offset, with no gap */
    size_t count;
} ram_mappings;

/* Finds the private mappings of files on `device` in the text of /proc/PID/maps, which the VMM can
 * shape at will. Fails unless they cover `size` bytes exactly once. */
int ram_mappings_parse(const char *maps, dev_t device, uint64_t size, ram_mappings *found,
                       pd_error *err);
