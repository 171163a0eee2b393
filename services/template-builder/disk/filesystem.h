/* An ext4 file system in a sparse file, whose bytes depend only on what is done to it.
 *
 * Every one begins with the same, largest geometry, hands out blocks and inodes in order and never
 * again, and is cut down to size at the end. So a layer lands on the same blocks in every image
 * that has it on the same base, and the store shares not only their pages but their manifests. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "common/base/memory.h"
#include "services/template-builder/disk/limits.h"

#define FS_BLOCK_SIZE 4096
#define FS_INODE_SIZE 256

typedef struct filesystem {
    ext2_filsys ext;
    int fd;
    uint64_t max_bytes;
    blk64_t next_block, blocks_given;
    ext2_ino_t next_inode;
    bool has_root;
} filesystem;

/* `fd` is an empty file, and stays the caller's. The root directory's inode is yet to be made. */
filesystem *filesystem_new(int fd, uint64_t max_bytes, pd_error *err);
void filesystem_free(filesystem *fs);
PD_DEFINE_CLEANUP(filesystem, filesystem_free)

errcode_t filesystem_take_block(filesystem *fs, blk64_t *block);

/* Writes everything out, and leaves the file as long as the file system. Free blocks are holes. */
int filesystem_finish(filesystem *fs, pd_error *err);

/* Returns 0 for 0, and else explains what libext2fs returned. */
int filesystem_check(const filesystem *fs, errcode_t code, pd_error *err);
