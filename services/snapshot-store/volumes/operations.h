/* One operation of a mount's batch. */
#pragma once

#include "services/snapshot-store/volumes/contents.h"
#include "services/snapshot-store/volumes/mounts.h"

enum operation_class {
    OPERATION_UNKNOWN,
    OPERATION_READS,
    OPERATION_CHANGES,
    OPERATION_TENDS_MOUNT, /* harmless to repeat, and open to a read-only mount */
};

enum operation_class operation_class(const FsOperation *operation);

struct step {
    struct fs *fs;
    const struct mount *mount;
    const FsOperation *operation;
    uint64_t *latest;          /* what an inode of 0 stands for */
    const struct write *write; /* of a write */
    pd_buffer *crowded;        /* as for contents_write */
    struct reading *reading;   /* filled by a read, whose result lacks its data as yet */
    FsResult *result;
};

int operation_run(const struct step *step, pd_error *err);
