/* POSIX's operations on names. Each checks all that it needs before it changes anything. A `holder`
 * is as for inode_drop_link. */
#pragma once

#include "services/snapshot-store/volumes/entries.h"

enum { MAX_LINK_TARGET = 4095 };

/* Refuses with ENOTDIR, and with ENOENT if it has been removed. */
int tree_load_directory(struct fs *fs, uint64_t number, struct inode *directory, pd_error *err);

int tree_lookup(struct fs *fs, struct place place, struct inode *inode, pd_error *err);

struct making {
    uint32_t mode; /* with the type */
    uint32_t uid;
    uint32_t gid;
    struct span target; /* of a symbolic link */
};

int tree_make(struct fs *fs, struct place place, const struct making *making, struct inode *made,
              pd_error *err);

/* Gives a file another name. An upload gets its first this way, which ends the hold. */
int tree_link(struct fs *fs, struct place place, struct inode *inode, pd_error *err);

enum removal {
    REMOVE_FILE,
    REMOVE_EMPTY_DIRECTORY,
    REMOVE_ANYTHING, /* a directory vanishes at once, and leaves its contents to removal_finish */
};

int tree_remove(struct fs *fs, struct place place, enum removal removal, const char *holder,
                struct inode *removed, pd_error *err);

struct renaming {
    struct place from;
    struct place to;
    bool no_replace;
    bool exchange;
    const char *holder;
};

struct renamed {
    struct inode moved;
    struct inode replaced; /* zeros if the name was free */
};

int tree_rename(struct fs *fs, const struct renaming *renaming, struct renamed *renamed,
                pd_error *err);
