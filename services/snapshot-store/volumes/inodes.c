#include "services/snapshot-store/volumes/inodes.h"

#include <errno.h>

#include "common/base/clock.h"
#include "common/db/array.h"

static int64_t now_ns(void)
{
    return pd_wall_us() * 1000;
}

struct inode inode_next(pd_db_rows *rows)
{
    struct inode inode;
    inode.number = pd_db_next_int(rows);
    inode.mode = pd_db_next_int(rows);
    inode.uid = pd_db_next_int(rows);
    inode.gid = pd_db_next_int(rows);
    inode.links = pd_db_next_int(rows);
    inode.size = pd_db_next_int(rows);
    inode.access_ns = pd_db_next_int(rows);
    inode.modify_ns = pd_db_next_int(rows);
    inode.change_ns = pd_db_next_int(rows);
    inode.version = pd_db_next_int(rows);
    inode.parent = pd_db_next_int(rows);
    inode.holder = pd_db_next_text(rows);
    return inode;
}

int inode_load(struct fs *fs, uint64_t number, struct inode *inode, pd_error *err)
{
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL("SELECT " INODE_COLUMNS " FROM volume_inodes i"
                        " WHERE volume = $1 AND inode = $2",
                        FS_VOLUME(fs), pd_db_int(number)),
                 &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return fs_refuse(fs, ESTALE, err);
    *inode = inode_next(&rows);
    return 0;
}

int inode_load_live(struct fs *fs, uint64_t number, struct inode *inode, pd_error *err)
{
    if (inode_load(fs, number, inode, err) < 0)
        return -1;
    return inode->links > 0 || inode->holder ? 0 : fs_refuse(fs, ESTALE, err);
}

struct inode inode_new(struct fs *fs, uint32_t mode, uint32_t uid, uint32_t gid)
{
    const int64_t now = now_ns();
    return (struct inode){
        fs->usage.next_number++, mode, uid, gid, .access_ns = now, .modify_ns = now,
        .change_ns = now};
}

void inode_save(struct fs *fs, const struct inode *inode)
{
    pd_db_queue(
        fs->transaction,
        PD_SQL("INSERT INTO volume_inodes VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11,"
               " $12, $13, CASE WHEN $6 = 0 AND ($13 IS NULL OR $13 = '" HELD_BY_UPLOAD "')"
               " THEN now() + " INODE_GRACE " END)"
               " ON CONFLICT (volume, inode) DO UPDATE SET mode = $3, uid = $4, gid = $5,"
               " links = $6, size = $7, access_ns = $8, modify_ns = $9, change_ns = $10,"
               " version = $11, parent = $12, holder = $13, expire_time = excluded.expire_time",
               FS_VOLUME(fs), pd_db_int(inode->number), pd_db_int(inode->mode),
               pd_db_int(inode->uid), pd_db_int(inode->gid), pd_db_int(inode->links),
               pd_db_int(inode->size), pd_db_int(inode->access_ns), pd_db_int(inode->modify_ns),
               pd_db_int(inode->change_ns), pd_db_int(inode->version), pd_db_int(inode->parent),
               pd_db_text(inode->holder)));
}

void inode_mark_changed(struct inode *inode)
{
    const int64_t now = now_ns();
    inode->change_ns = PD_MAX(now, inode->change_ns + 1);
}

void inode_mark_modified(struct inode *inode)
{
    inode_mark_changed(inode);
    inode->modify_ns = inode->change_ns;
    inode->version++;
}

void inode_drop_link(struct fs *fs, struct inode *inode, const char *holder)
{
    if (--inode->links == 0)
        inode->holder = holder;
    if (!inode->holder)
        fs->usage.file_count--;
    if (!inode->holder && inode->links == 0)
        fs->usage.used_bytes -= inode->size;
    inode_mark_changed(inode);
    inode_save(fs, inode);
}

#define RELEASE(condition)                                                                         \
    "WITH released AS (UPDATE volume_inodes SET holder = NULL, expire_time = now() + " INODE_GRACE \
    "  WHERE volume = $1 AND holder = $2" condition " RETURNING size)"                             \
    " SELECT count(*), sum(size)::bigint FROM released"

int inodes_release(struct fs *fs, const char *holder, const uint64_t *numbers, size_t count,
                   pd_error *err)
{
    if (numbers && count == 0)
        return 0;
    pd_db_rows rows;
    if (fs_query(fs,
                 numbers ? PD_SQL(RELEASE(" AND inode = ANY ($3)"), FS_VOLUME(fs),
                                  pd_db_text(holder), pd_db_numbers(numbers, count, fs->arena))
                         : PD_SQL(RELEASE(""), FS_VOLUME(fs), pd_db_text(holder)),
                 &rows, err) < 0)
        return -1;
    fs->usage.file_count -= pd_db_next_int(&rows);
    fs->usage.used_bytes -= pd_db_next_int(&rows);
    return 0;
}

int inode_prolong(const struct volume *volume, uint64_t number, pd_error *err)
{
    return pd_db_run(volume->scope.store->db,
                     PD_SQL("UPDATE volume_inodes SET expire_time = now() + " INODE_GRACE
                            " WHERE volume = $1 AND inode = $2 AND links = 0 AND holder IS NULL"
                            " AND expire_time < now() + " INODE_GRACE " / 2",
                            pd_db_int(volume->number), pd_db_int(number)),
                     NULL, NULL, err);
}
