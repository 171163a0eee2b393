/* A mount's open files, and which of them the kernel may have current pages of. */
#pragma once

#include <linux/fuse.h>

#include "common/base/buffer.h"
#include "common/base/list.h"

enum { FILES_REMEMBERED = 2048 };

struct open_file {
    pd_list link;
    uint64_t inode;
    bool directory;
    bool mappable; /* for writing */
    bool kept;     /* it has no name, and the store keeps it for this sandbox */
    int error;     /* of a write that had been reported as done */
};

struct files {
    pd_list open;
    size_t regular_count;
    /* By inode number, one pushing out another. A cached version of 0 means none. */
    struct file_version {
        uint64_t inode, latest, cached;
    } versions[FILES_REMEMBERED];
};

void files_init(struct files *files);
void files_done(struct files *files);

/* `flags` are those of open(2). Gives the kernel's reply, whose `fh` files_find takes. */
struct fuse_open_out files_open(struct files *files, uint64_t inode, uint32_t flags,
                                bool directory);
struct open_file *files_find(uint64_t fh);
/* Frees `file`, and returns whether the store may now let it go. */
bool files_close(struct files *files, struct open_file *file);

/* What the store has just said of a file. */
void files_saw(struct files *files, uint64_t inode, uint64_t version);
/* Notes that the store keeps a file for this sandbox, and returns whether anything has it open. */
bool files_keep(struct files *files, uint64_t inode);
/* Notes that a write to the file was lost. */
void files_fail(struct files *files, uint64_t inode, int error);

bool files_any_mappable(const struct files *files);
/* Appends the number of each, as a uint64_t. */
void files_list(const struct files *files, pd_buffer *inodes);
