/* What can be made again: the disks after steps, and memory snapshots. Finding one counts as a use.
 * Putting one, whose snapshot must be held, replaces any other with its key. */
#pragma once

#include "services/template-builder/tables/scope.h"

/* 1, or 0 if there is none. */
int cache_find_step(const struct scope *scope, const char *key, const char **snapshot_id,
                    uint32_t *disk_mib, pd_error *err);
int cache_put_step(const struct scope *scope, const char *key, const char *snapshot_id,
                   pd_error *err);

struct memory {
    const char *seed;
    const char *shape;
    const char *runtime;
    const char *snapshot_id;
};

/* Fills in `snapshot_id` and gives 1, or gives 0. Without a `runtime`, any will do. */
int cache_find_memory(const struct scope *scope, struct memory *memory, pd_error *err);
int cache_put_memory(const struct scope *scope, const struct memory *memory, pd_error *err);
int cache_drop_memory(const struct scope *scope, const char *snapshot_id, pd_error *err);

/* For SQL. Many sandboxes at once do not each write the time of their use. */
#define USED_A_WHILE_AGO "use_time < now() - interval '500 milliseconds'"
