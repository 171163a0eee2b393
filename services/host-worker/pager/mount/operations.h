/* What each FUSE request does. Doing one twice has the effect of doing it once. */
#pragma once

#include <linux/fuse.h>

#include "services/host-worker/pager/mount/handles.h"

typedef struct file_system {
    store *files;
    handles open;
    int data_folder; /* for statfs */
    uid_t worker;    /* owns the root */
} file_system;

/* Whether the kernel waits for an answer to this kind of request. */
bool operation_has_reply(uint32_t opcode);

typedef struct shortfall {
    pager_extent needed; /* from the first to the last block that a request lacks */
    pager_fetch fetch;   /* those and their neighbours */
} shortfall;

/* Whether the request needs blocks that are still to be fetched. Once false, it stays so. */
bool operation_lacks(file_system *system, const struct fuse_in_header *header, shortfall *lack);

/* Runs the request that starts at `header`. Returns the size of the answer that it put in `reply`,
 * which has MOUNT_MAX_TRANSFER bytes, or a negative errno. */
int operation_run(file_system *system, const struct fuse_in_header *header, void *reply);
