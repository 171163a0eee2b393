#include "services/snapshot-store/volumes/tree.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "services/snapshot-store/volumes/contents.h"

/* A directory cannot be moved to a place below this many others. */
enum { MAX_ANCESTORS = 4096 };

int tree_load_directory(struct fs *fs, uint64_t number, struct inode *directory, pd_error *err)
{
    if (inode_load(fs, number, directory, err) < 0)
        return -1;
    if (!S_ISDIR(directory->mode))
        return fs_refuse(fs, ENOTDIR, err);
    return directory->links > 0 ? 0 : fs_refuse(fs, ENOENT, err);
}

/* A place, with what is there. */
struct spot {
    struct inode parent;
    struct inode inode;
    bool taken;
};

static int inspect(struct fs *fs, struct place place, struct spot *spot, pd_error *err)
{
    *spot = (struct spot){0};
    if (tree_load_directory(fs, place.parent, &spot->parent, err) < 0)
        return -1;
    int found = entry_find(fs, place, &spot->inode, err);
    spot->taken = found > 0;
    return found < 0 ? -1 : 0;
}

static int inspect_taken(struct fs *fs, struct place place, struct spot *spot, pd_error *err)
{
    if (inspect(fs, place, spot, err) < 0)
        return -1;
    return spot->taken ? 0 : fs_refuse(fs, ENOENT, err);
}

static int inspect_free(struct fs *fs, struct place place, struct spot *spot, pd_error *err)
{
    if (inspect(fs, place, spot, err) < 0)
        return -1;
    return spot->taken ? fs_refuse(fs, EEXIST, err) : 0;
}

static void save_modified(struct fs *fs, struct inode *directory)
{
    inode_mark_modified(directory);
    inode_save(fs, directory);
}

int tree_lookup(struct fs *fs, struct place place, struct inode *inode, pd_error *err)
{
    int found = entry_find(fs, place, inode, err);
    if (found != 0)
        return found < 0 ? -1 : 0;
    return tree_load_directory(fs, place.parent, inode, err) < 0 ? -1 : fs_refuse(fs, ENOENT, err);
}

static int check_making(struct fs *fs, const struct making *making, pd_error *err)
{
    const uint32_t mode = making->mode;
    const struct span target = making->target;
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return fs_refuse(fs, EPERM, err);
    if (target.length > MAX_LINK_TARGET)
        return fs_refuse(fs, ENAMETOOLONG, err);
    bool plain = S_ISREG(mode) || S_ISDIR(mode) || S_ISFIFO(mode) || S_ISSOCK(mode);
    bool sound = S_ISLNK(mode) ? target.length > 0 && !memchr(target.data, '\0', target.length)
                               : plain && target.length == 0;
    return sound && !(mode & ~(S_IFMT | PERMISSION_BITS)) ? 0 : fs_refuse(fs, EINVAL, err);
}

static void add_name(struct fs *fs, struct place place, struct inode *parent, struct inode *inode)
{
    if (!inode->holder)
        fs->usage.file_count++;
    inode->holder = NULL;
    inode->links++;
    inode_save(fs, inode);
    entry_put(fs, place, inode->number);
    save_modified(fs, parent);
}

int tree_make(struct fs *fs, struct place place, const struct making *making, struct inode *made,
              pd_error *err)
{
    struct spot spot;
    if (check_making(fs, making, err) < 0 || inspect_free(fs, place, &spot, err) < 0 ||
        fs_check_room(fs, making->target.length, 1, err) < 0)
        return -1;
    *made = inode_new(fs, making->mode, making->uid, making->gid);
    if (spot.parent.mode & S_ISGID)
        made->gid = spot.parent.gid;
    if (S_ISDIR(made->mode)) {
        made->mode |= spot.parent.mode & S_ISGID;
        made->parent = place.parent;
    }
    if (S_ISLNK(made->mode))
        contents_set_target(fs, made, making->target);
    add_name(fs, place, &spot.parent, made);
    return 0;
}

int tree_link(struct fs *fs, struct place place, struct inode *inode, pd_error *err)
{
    struct spot spot;
    if (inspect_free(fs, place, &spot, err) < 0)
        return -1;
    if (S_ISDIR(inode->mode))
        return fs_refuse(fs, EPERM, err);
    if (!inode->holder && fs_check_room(fs, 0, 1, err) < 0)
        return -1;
    inode_mark_changed(inode);
    add_name(fs, place, &spot.parent, inode);
    return 0;
}

/* Whether it can go, where the caller expects a directory or else a file. */
static int check_removable(struct fs *fs, const struct inode *inode, bool directory, pd_error *err)
{
    if (S_ISDIR(inode->mode) != directory)
        return fs_refuse(fs, directory ? ENOTDIR : EISDIR, err);
    int filled = directory ? entries_exist(fs, inode->number, err) : 0;
    return filled > 0 ? fs_refuse(fs, ENOTEMPTY, err) : filled;
}

int tree_remove(struct fs *fs, struct place place, enum removal removal, const char *holder,
                struct inode *removed, pd_error *err)
{
    struct spot spot;
    if (inspect_taken(fs, place, &spot, err) < 0 ||
        (removal != REMOVE_ANYTHING &&
         check_removable(fs, &spot.inode, removal == REMOVE_EMPTY_DIRECTORY, err) < 0))
        return -1;
    if (S_ISDIR(spot.inode.mode))
        holder = removal == REMOVE_ANYTHING ? HELD_BY_REMOVAL : NULL;
    entry_delete(fs, place);
    inode_drop_link(fs, &spot.inode, holder);
    save_modified(fs, &spot.parent);
    *removed = spot.inode;
    return 0;
}

/* Refuses if `inode` is the directory `below`, or one above it. */
static int check_not_above(struct fs *fs, const struct inode *inode, uint64_t below, int refusal,
                           pd_error *err)
{
    if (!S_ISDIR(inode->mode) || inode->parent == below)
        return 0;
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL("WITH RECURSIVE above (inode, height) AS (VALUES ($2, 0) UNION ALL"
                        "  SELECT (SELECT parent FROM volume_inodes i"
                        "    WHERE volume = $1 AND i.inode = above.inode), height + 1"
                        "  FROM above WHERE inode <> 1 AND height < $4)"
                        " SELECT bool_or(inode = $3), max(height) = $4 FROM above",
                        FS_VOLUME(fs), pd_db_int(below), pd_db_int(inode->number),
                        pd_db_int(MAX_ANCESTORS)),
                 &rows, err) < 0)
        return -1;
    if (pd_db_next_bool(&rows))
        return fs_refuse(fs, refusal, err);
    return pd_db_next_bool(&rows) ? fs_refuse(fs, ENAMETOOLONG, err) : 0;
}

/* In the order of Linux's own checks. */
static int check_renaming(struct fs *fs, const struct renaming *renaming, const struct spot *from,
                          const struct spot *to, pd_error *err)
{
    if (renaming->exchange && renaming->no_replace)
        return fs_refuse(fs, EINVAL, err);
    if (to->taken ? renaming->no_replace : renaming->exchange)
        return fs_refuse(fs, to->taken ? EEXIST : ENOENT, err);
    if (check_not_above(fs, &from->inode, to->parent.number, EINVAL, err) < 0)
        return -1;
    if (!to->taken || to->inode.number == from->inode.number)
        return 0;
    if (check_not_above(fs, &to->inode, from->parent.number,
                        renaming->exchange ? EINVAL : ENOTEMPTY, err) < 0)
        return -1;
    return renaming->exchange ? 0 : check_removable(fs, &to->inode, S_ISDIR(from->inode.mode), err);
}

static void move_to(struct fs *fs, struct place place, struct inode *inode)
{
    if (S_ISDIR(inode->mode))
        inode->parent = place.parent;
    inode_mark_changed(inode);
    inode_save(fs, inode);
    entry_put(fs, place, inode->number);
}

static void apply_renaming(struct fs *fs, const struct renaming *renaming, struct spot *from,
                           struct spot *to)
{
    if (renaming->exchange)
        move_to(fs, renaming->from, &to->inode);
    else
        entry_delete(fs, renaming->from);
    if (to->taken && !renaming->exchange)
        inode_drop_link(fs, &to->inode, S_ISDIR(to->inode.mode) ? NULL : renaming->holder);
    move_to(fs, renaming->to, &from->inode);
    save_modified(fs, &from->parent);
    if (to->parent.number != from->parent.number)
        save_modified(fs, &to->parent);
}

int tree_rename(struct fs *fs, const struct renaming *renaming, struct renamed *renamed,
                pd_error *err)
{
    struct spot from;
    struct spot to;
    if (inspect_taken(fs, renaming->from, &from, err) < 0 ||
        inspect(fs, renaming->to, &to, err) < 0 ||
        check_renaming(fs, renaming, &from, &to, err) < 0)
        return -1;
    if (!to.taken || to.inode.number != from.inode.number)
        apply_renaming(fs, renaming, &from, &to);
    *renamed = (struct renamed){from.inode, to.inode};
    return 0;
}
