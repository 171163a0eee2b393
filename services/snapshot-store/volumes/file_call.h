/* What the calls of paddock.v1.VolumeFileService share. */
#pragma once

#include "services/snapshot-store/volumes/once.h"
#include "services/snapshot-store/volumes/paths.h"

/* Responses are filled with memory of `arena`. */
struct file_call {
    const struct volume *volume;
    pd_caller caller;
    pd_arena *arena;
};

/* Is -1. If the failure is the file system's, it says what could not be done to which path. Other
 * failures may be logged, and so name no path. */
int fail_on_path(const struct fs *fs, const char *verb, const char *path, pd_error *err);

/* In the arena of `fs`. NULL on failure. */
VolumeFile *file_describe(struct fs *fs, const char *path, const struct inode *inode,
                          pd_error *err);

/* Both accept NULL. */
int metadata_check(const VolumeFileMetadata *metadata, pd_error *err);
void metadata_apply(const VolumeFileMetadata *metadata, struct inode *inode);

/* Removes the file or link that is there, if any. A directory is refused. */
int destination_clear(struct fs *fs, const struct destination *destination, pd_error *err);
