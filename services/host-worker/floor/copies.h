/* One of the host's snapshots, in plain files that have no name. */
#pragma once

#include "common/base/error.h"
#include "common/base/memory.h"
#include "services/host-worker/launch/layout.h"

typedef struct copies {
    const char *host_dir;
    int parts[PART_COUNT]; /* nothing writes to these */
    /* All VMs that run at a time write to this one, so those must write nothing that matters. */
    int disk;
} copies;

copies *copies_new(const char *host_dir, const char *snapshot_id, pd_error *err);
void copies_free(copies *self);
PD_DEFINE_CLEANUP(copies, copies_free)

/* An empty one on the same file system. */
int copies_make_file(const copies *self, int *fd, pd_error *err);

/* Undoes what VMs have written. */
int copies_reset_disk(const copies *self, pd_error *err);

/* A path by which this process and its children can open `fd` anew. The caller frees it. */
char *path_of_descriptor(int fd);
