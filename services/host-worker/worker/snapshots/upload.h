/* Sends a snapshot that is in this host's pager to the store. */
#pragma once

#include "services/host-worker/runtime/capture.h"
#include "services/host-worker/worker/snapshots/store.h"

typedef struct upload {
    store_ref snapshot;
    /* Already in the store. Its id may be NULL. A part that the pager cannot compare with the
     * parent's is sent whole. */
    store_ref parent;
    bool disk_only;
    /* All but the parts and the recent set, which the upload fills in. */
    snapshot_description *description;
} upload;

/* Blocks. What it adds to the description is in `arena`. */
int upload_snapshot(store *remote, runtime *rt, const upload *job, pd_arena *arena,
                    uint64_t *stored_bytes, pd_error *err);

/* A working set of these pager_extents of memory, which it may coarsen. */
Paddock__Internal__V1__Range **memory_ranges(pd_buffer *extents, pd_arena *arena, size_t *count);
