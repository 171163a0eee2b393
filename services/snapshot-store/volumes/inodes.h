/* Inodes, and how long one lives without a name. */
#pragma once

#include "services/snapshot-store/volumes/volume.h"

enum { ROOT_INODE = 1, PERMISSION_BITS = 07777 };

/* Holders that are no sandbox. An upload's hold lapses unless the inode is saved now and then. */
#define HELD_BY_UPLOAD "/upload"
#define HELD_BY_REMOVAL "/removal"

/* How long an inode stays after its last name and hold, for those who were reading it. */
#define INODE_GRACE "interval '10 minutes'"

struct inode {
    uint64_t number;
    uint32_t mode;
    uint32_t uid;
    uint32_t gid;
    uint32_t links;
    uint64_t size;
    int64_t access_ns;
    int64_t modify_ns;
    int64_t change_ns;
    uint64_t version;
    uint64_t parent;
    const char *holder; /* only without links; may be NULL */
};

/* The columns that inode_next reads, of a table called `i`. */
#define INODE_COLUMNS                                                                              \
    "i.inode, i.mode, i.uid, i.gid, i.links, i.size, i.access_ns, i.modify_ns, i.change_ns,"       \
    " i.version, i.parent, i.holder"
struct inode inode_next(pd_db_rows *rows);

/* Refuses with ESTALE if there is none. */
int inode_load(struct fs *fs, uint64_t number, struct inode *inode, pd_error *err);
/* The same, also if it only waits to expire. */
int inode_load_live(struct fs *fs, uint64_t number, struct inode *inode, pd_error *err);

/* A new one, without links and not yet saved. */
struct inode inode_new(struct fs *fs, uint32_t mode, uint32_t uid, uint32_t gid);
void inode_save(struct fs *fs, const struct inode *inode);

/* Each moves the change time on, and never back. The second is for new contents or entries. */
void inode_mark_changed(struct inode *inode);
void inode_mark_modified(struct inode *inode);

/* Accounts for a name that it has lost, and saves it. `holder`, unless NULL, holds it if that was
 * the last. */
void inode_drop_link(struct fs *fs, struct inode *inode, const char *holder);

/* Ends holds of `holder`: on those inodes, or on all if `numbers` is NULL. */
int inodes_release(struct fs *fs, const char *holder, const uint64_t *numbers, size_t count,
                   pd_error *err);

/* Starts the grace of one that only waits to expire afresh. */
int inode_prolong(const struct volume *volume, uint64_t number, pd_error *err);
