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

/* Runs the request that starts at `header`. Returns the size of the answer that it put in `reply`,
 * which has MOUNT_MAX_TRANSFER bytes, or a negative errno. */
int operation_run(file_system *system, const struct fuse_in_header *header, void *reply);
