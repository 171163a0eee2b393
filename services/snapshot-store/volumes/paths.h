/* Paths of the public API, and what they lead to. */
#pragma once

#include "services/snapshot-store/volumes/messages.h"
#include "services/snapshot-store/volumes/tree.h"

enum { MAX_PATH_BYTES = 4096 };

/* With one leading slash, and no empty, "." or ".." parts, in `arena`. NULL on failure. */
const char *path_clean(ProtobufCBinaryData given, const char *field, pd_arena *arena,
                       pd_error *err);

struct walk {
    bool follows_last;
    bool makes_parents;
    const VolumeFileMetadata *owner; /* of those; may be NULL */
};

struct destination {
    struct inode directory; /* the one that `place` is in */
    struct place place;     /* its name is empty for the root, and where a link ends in dots */
    bool exists;
    struct inode inode;
};

/* All but the last part must exist, or be made. */
int path_walk(struct fs *fs, const char *path, struct walk walk, struct destination *destination,
              pd_error *err);

/* What must exist. A path that goes on below a file is refused with ENOENT. */
int path_find(struct fs *fs, const char *path, bool follows_last, struct inode *inode,
              pd_error *err);

/* How to make something of that mode in `directory`, unless `metadata` says otherwise. */
struct making making_in(const struct inode *directory, uint32_t mode,
                        const VolumeFileMetadata *metadata);
