/* Inodes and what they hold. Their names are the tree's business. */
#pragma once

#include "services/template-builder/disk/filesystem.h"

typedef struct inode_attributes {
    uint32_t mode; /* with the type */
    uint32_t uid, gid;
    struct timespec modified;
    uint32_t major, minor; /* of a device */
} inode_attributes;

/* It has one link. The first one that is made is the root's. */
int inode_create(filesystem *fs, const inode_attributes *attributes, ext2_ino_t *ino,
                 pd_error *err);
/* Also drops its extended attributes. The type cannot change. */
int inode_set_attributes(filesystem *fs, ext2_ino_t ino, const inode_attributes *attributes,
                         pd_error *err);
int inode_set_xattr(filesystem *fs, ext2_ino_t ino, const char *name, const void *value,
                    size_t size, pd_error *err);

int inode_link(filesystem *fs, ext2_ino_t ino, pd_error *err);
/* The inode goes with its last link, and a directory at once. */
int inode_unlink(filesystem *fs, ext2_ino_t ino, pd_error *err);

/* `target` has 1 to DISK_MAX_PATH bytes. */
int inode_write_target(filesystem *fs, ext2_ino_t ino, const char *target, pd_error *err);
int inode_read_target(filesystem *fs, ext2_ino_t ino, char target[FS_BLOCK_SIZE], pd_error *err);

/* Gives the next piece of a file: returns 1, or 0 at its end. What it skips is zeros. */
typedef int inode_source(void *user, uint64_t *offset, const void **data, size_t *size,
                         pd_error *err);
/* Blocks of zeros become holes. */
int inode_write_contents(filesystem *fs, ext2_ino_t ino, uint64_t size, inode_source *source,
                         void *user, pd_error *err);

typedef struct inode_entry {
    const char *name;
    ext2_ino_t ino;
    uint32_t type; /* S_IFDIR and the like */
} inode_entry;

/* Replaces all of a directory's entries, which begin with "." and "..". */
int inode_write_directory(filesystem *fs, ext2_ino_t ino, const inode_entry *entries, size_t count,
                          pd_error *err);
