/* The files that the kernel has open. Each keeps its volume alive, also across a restart.
 * Both changes can be repeated, as a replayed request needs. Safe from any thread. */
#pragma once

#include "common/base/lock.h"
#include "services/host-worker/pager/mount/memory.h"
#include "services/host-worker/pager/store/store.h"

/* So that one VMM cannot fill the table. */
enum { HANDLES_PER_USER = 1024 };

typedef struct handles {
    pd_monitor lock;
    open_table *table;
    store *files;
} handles;

/* Takes a reference to the volume of each entry that `table` has already. */
void handles_init(handles *self, open_table *table, store *files);

/* `handle` is not 0, and is never used for two files. False if a limit is reached. */
bool handles_open(handles *self, uint64_t handle, volume *target, uid_t uid);
void handles_close(handles *self, uint64_t handle);
