#include "services/snapshot-store/upkeep/volume_sweep.h"

#include "common/base/log.h"
#include "common/base/reason.h"
#include "services/snapshot-store/volumes/folding.h"
#include "services/snapshot-store/volumes/inodes.h"
#include "services/snapshot-store/volumes/mounts.h"
#include "services/snapshot-store/volumes/removal.h"
#include "services/snapshot-store/volumes/segments.h"

/* Deletes a few of the rows that `choice` selects, and counts those. */
#define DELETE_SOME(table, choice)                                                                 \
    "WITH chosen AS (SELECT t.ctid FROM " table " t " choice " LIMIT 2000)," DELETE_CHOSEN(table)
#define DELETE_CHOSEN(table)                                                                       \
    " gone AS (DELETE FROM " table " WHERE ctid = ANY (ARRAY(SELECT ctid FROM chosen)))"           \
    " SELECT count(*) FROM chosen"

struct counting {
    pd_db_statement statement;
    int64_t count;
};

static int run_counting(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct counting *job = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    prefer_indexes(transaction);
    if (pd_db_query(transaction, job->statement, &arena, &rows, err) < 0)
        return -1;
    job->count = pd_db_next_int(&rows);
    return 0;
}

/* Returns whether the statement counted anything. */
static int run_once(struct store *store, pd_db_statement statement, pd_error *err)
{
    struct counting job = {statement};
    if (store_check_running(store, err) < 0 ||
        pd_db_transact(store->db, run_counting, &job, err) < 0)
        return -1;
    return job.count > 0;
}

static int repeat(struct store *store, pd_db_statement statement, pd_error *err)
{
    int more = 1;
    while (more > 0)
        more = run_once(store, statement, err);
    return more;
}

static int remove_volume(struct volume *volume, pd_error *err)
{
    static const char *const statements[] = {
        DELETE_SOME("volume_entries", "WHERE volume = $1"),
        DELETE_SOME("volume_segments", "WHERE volume = $1"),
        DELETE_SOME("volume_inodes", "WHERE volume = $1"),
        DELETE_SOME("volume_slots", "WHERE volume = $1"),
        DELETE_SOME("volume_mounts", "WHERE volume = $1"),
        DELETE_SOME("volumes", "WHERE number = $1"),
    };
    for (size_t i = 0; i < PD_COUNT(statements); i++)
        if (repeat(volume->scope.store, PD_SQL(statements[i], pd_db_int(volume->number)), err) < 0)
            return -1;
    return 0;
}

#define DEAD_UPLOAD "holder = '" HELD_BY_UPLOAD "' AND expire_time < now()"

static int release_dead_uploads(struct fs *fs, void *unused, pd_error *err)
{
    (void)unused;
    pd_db_rows rows;
    if (fs_query(fs,
                 PD_SQL("SELECT inode FROM volume_inodes WHERE volume = $1 AND " DEAD_UPLOAD,
                        FS_VOLUME(fs)),
                 &rows, err) < 0)
        return -1;
    uint64_t *numbers = pd_arena_array(fs->arena, rows.count, sizeof *numbers);
    for (size_t i = 0; i < rows.count; i++)
        numbers[i] = pd_db_next_int(&rows);
    return inodes_release(fs, HELD_BY_UPLOAD, numbers, rows.count, err);
}

static int end_dead_uploads(struct volume *volume, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    return fs_change(volume, release_dead_uploads, NULL, &arena, err);
}

static int end_silent_mounts(struct volume *volume, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    return fs_change(volume, mounts_expire, NULL, &arena, err);
}

static int finish_removals(struct volume *volume, pd_error *err)
{
    return removal_finish(volume, err);
}

static int fold_leftovers(struct volume *volume, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(volume->scope.store->db,
                  PD_SQL("SELECT inode, number FROM volume_segments WHERE volume = $1 AND crowded",
                         pd_db_int(volume->number)),
                  &arena, &rows, err) < 0)
        return -1;
    pd_autobuffer pd_buffer crowded = {0};
    for (size_t i = 0; i < rows.count; i++) {
        struct segment_key key = {pd_db_next_int(&rows)};
        key.number = pd_db_next_int(&rows);
        pd_buffer_append(&crowded, &key, sizeof key);
    }
    /* Nothing else here needs the broker, so its absence must not hold up a collection. */
    if (volume_get_keys(volume, err) == 0)
        fold_segments(volume, &crowded);
    else
        pd_log_warn("cannot tidy the volume %s: %s", volume->id, err->message);
    return 0;
}

#define VOLUMES_WHERE(condition) "SELECT " VOLUME_COLUMNS " FROM volumes v WHERE " condition
#define VOLUMES_WITH(rows) VOLUMES_WHERE("number IN (SELECT volume FROM " rows ")")

static const struct chore {
    const char *volumes;
    int (*run)(struct volume *volume, pd_error *err);
} chores[] = {
    {VOLUMES_WHERE("name IS NULL"), remove_volume},
    {VOLUMES_WITH("volume_inodes WHERE " DEAD_UPLOAD), end_dead_uploads},
    {VOLUMES_WITH("volume_mounts WHERE " MOUNT_IS_SILENT), end_silent_mounts},
    {VOLUMES_WITH("volume_inodes WHERE holder = '" HELD_BY_REMOVAL "'"), finish_removals},
    {VOLUMES_WITH("volume_segments WHERE crowded"), fold_leftovers},
};

static int run_chore(struct store *store, const struct chore *chore, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    const struct volume *volumes =
        volumes_select(store, PD_SQL_PLAIN(chore->volumes), &arena, &count, err);
    for (size_t i = 0; volumes && i < count; i++) {
        autovolume volume = volumes[i];
        if (chore->run(&volume, err) < 0 && !pd_error_is(err, PD_REASON_VOLUME_NOT_FOUND))
            return -1;
    }
    return volumes ? 0 : -1;
}

#define EXPIRED "holder IS NULL AND expire_time <= now()"

/* An inode goes before its segments, so that no reader takes those for holes. */
static int remove_expired_inodes(struct store *store, pd_error *err)
{
    static const char *const discard =
        "WITH gone AS (DELETE FROM volume_inodes WHERE " EXPIRED " AND ctid = ANY (ARRAY("
        "  SELECT ctid FROM volume_inodes WHERE " EXPIRED " LIMIT 2000)) RETURNING *),"
        " noted AS (INSERT INTO volume_discards SELECT volume, inode FROM gone WHERE size > 0)"
        " SELECT count(*) FROM gone";
    static const char *const delete_segments =
        "WITH chosen AS (SELECT s.ctid FROM volume_discards d, LATERAL (SELECT ctid"
        "  FROM volume_segments WHERE volume = d.volume AND inode = d.inode LIMIT 2000) s LIMIT "
        "2000)," DELETE_CHOSEN("volume_segments");
    static const char *const delete_discards =
        DELETE_SOME("volume_discards", "WHERE NOT EXISTS (SELECT FROM volume_segments"
                                       " WHERE volume = t.volume AND inode = t.inode)");
    for (int more = 1; more > 0;) {
        more = run_once(store, PD_SQL_PLAIN(discard), err);
        if (more < 0 || repeat(store, PD_SQL_PLAIN(delete_segments), err) < 0 ||
            repeat(store, PD_SQL_PLAIN(delete_discards), err) < 0)
            return -1;
    }
    return 0;
}

int volumes_sweep(struct store *store, pd_error *err)
{
    if (remove_expired_inodes(store, err) < 0)
        return -1;
    for (size_t i = 0; i < PD_COUNT(chores); i++)
        if (run_chore(store, &chores[i], err) < 0)
            return -1;
    if (repeat(store, PD_SQL_PLAIN(DELETE_SOME("volume_calls", "WHERE expire_time < now()")), err) <
        0)
        return -1;
    return repeat(store, PD_SQL_PLAIN(DELETE_SOME("erased_tenants", "WHERE expire_time < now()")),
                  err);
}

int volumes_end_grace(struct store *store, const char *tenant, pd_error *err)
{
    return pd_db_run(store->db,
                     PD_SQL("UPDATE volume_inodes SET expire_time = now()"
                            " WHERE holder IS NULL AND expire_time > now() AND volume IN"
                            " (SELECT number FROM volumes WHERE $1 IS NULL OR tenant = $1)",
                            pd_db_text(tenant)),
                     NULL, NULL, err);
}
