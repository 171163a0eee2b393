/* The rows of directories. A name is found by its keyed hash, and stored sealed. */
#pragma once

#include "services/snapshot-store/volumes/inodes.h"

enum { MAX_NAME_BYTES = 255 };

/* A name in a directory, which need not be there. */
struct place {
    uint64_t parent;
    struct span name;
};

struct entry {
    const char *name;
    uint64_t position;
    struct inode inode;
};

/* Refuses what cannot be a name. Returns 1 with the inode, or 0 if there is none. */
int entry_find(struct fs *fs, struct place place, struct inode *inode, pd_error *err);

/* Up to `limit` with a position above `after`, in their order. NULL on failure. */
struct entry *entries_list(struct fs *fs, uint64_t parent, uint64_t after, size_t limit,
                           size_t *count, pd_error *err);

/* 1 or 0. */
int entries_exist(struct fs *fs, uint64_t parent, pd_error *err);

/* A name that is there already keeps its position. Neither touches an inode. */
void entry_put(struct fs *fs, struct place place, uint64_t inode);
void entry_delete(struct fs *fs, struct place place);

/* Authenticates the name of a row. NULL on failure. */
const char *entry_open_name(const struct volume *volume, uint64_t parent, uint64_t inode,
                            struct span sealed, pd_arena *arena, pd_error *err);
struct tag entry_tag(const struct volume *volume, struct place place);
