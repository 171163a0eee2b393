/* Goes through all that volumes hold, a few rows at a time. A page never moves from one row to
 * another, so one that is needed from start to end is met, whatever changes meanwhile. */
#pragma once

#include "services/snapshot-store/volumes/segments.h"

/* Those of `tenant`, or all if it is NULL, without keys. NULL on failure. */
struct volume *volumes_of(struct store *store, const char *tenant, pd_arena *arena, size_t *count,
                          pd_error *err);

/* Adds the pages that the tenant's volumes need. It needs no key, and reads no pack. */
int volumes_mark(struct store *store, const char *tenant, struct name_set *marks, pd_error *err);

/* Fill in the first, and leave the rest zero. */
struct volume_check {
    const struct volume *volume;
    uint64_t pages_read; /* by the last step */

    bool names_done;
    uint64_t after[2]; /* the key of the last row */
};

/* Reads and authenticates some more names or contents. Returns 0 once there are none. */
int volume_check_step(struct volume_check *check, pd_error *err);
