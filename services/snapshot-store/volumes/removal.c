#include "services/snapshot-store/volumes/removal.h"

#include <sys/stat.h>

#include "services/snapshot-store/volumes/inodes.h"

/* Few enough that the volume's other changes hardly wait. */
enum { STEPS_PER_ROUND = 256 };

/* Returns how many entries it removed. Fewer than `limit` means that the directory is gone too. */
static int empty_directory(struct fs *fs, uint64_t directory, int limit, pd_error *err)
{
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL("DELETE FROM volume_entries WHERE volume = $1 AND parent = $2"
                        " AND position = ANY (ARRAY(SELECT position FROM volume_entries"
                        "  WHERE volume = $1 AND parent = $2 LIMIT $3)) RETURNING inode",
                        FS_VOLUME(fs), pd_db_int(directory), pd_db_int(limit)),
                 &rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++) {
        struct inode inode;
        if (inode_load(fs, pd_db_next_int(&rows), &inode, err) < 0)
            return -1;
        inode_drop_link(fs, &inode, S_ISDIR(inode.mode) ? HELD_BY_REMOVAL : NULL);
    }
    if ((int)rows.count < limit && inodes_release(fs, HELD_BY_REMOVAL, &directory, 1, err) < 0)
        return -1;
    return (int)rows.count;
}

static int run_round(struct fs *fs, void *user, pd_error *err)
{
    bool *finished = user;
    for (int steps = STEPS_PER_ROUND; steps > 0;) {
        pd_db_rows rows;
        if (fs_query(fs,
                     PD_SQL("SELECT inode FROM volume_inodes"
                            " WHERE volume = $1 AND holder = '" HELD_BY_REMOVAL "' LIMIT 1",
                            FS_VOLUME(fs)),
                     &rows, err) < 0)
            return -1;
        *finished = rows.count == 0;
        if (*finished)
            break;
        int removed = empty_directory(fs, pd_db_next_int(&rows), steps, err);
        if (removed < 0)
            return -1;
        steps -= removed + 1;
    }
    return 0;
}

int removal_finish(const struct volume *volume, pd_error *err)
{
    for (bool finished = false; !finished;) {
        pd_autoarena pd_arena arena = {0};
        if (store_check_running(volume->scope.store, err) < 0 ||
            fs_change(volume, run_round, &finished, &arena, err) < 0)
            return -1;
    }
    return 0;
}
