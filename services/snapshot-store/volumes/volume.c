#include "services/snapshot-store/volumes/volume.h"

#include <errno.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/snapshot-store/volumes/turns.h"

struct volume *volumes_select(struct store *store, pd_db_statement statement, pd_arena *arena,
                              size_t *count, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(store->db, statement, arena, &rows, err) < 0)
        return NULL;
    *count = rows.count;
    struct volume *volumes = pd_arena_array(arena, rows.count, sizeof *volumes);
    for (struct volume *volume = volumes; volume < volumes + rows.count; volume++) {
        volume->scope.store = store;
        volume->number = pd_db_next_int(&rows);
        pd_text_copy(volume->id, sizeof volume->id, pd_db_next_text(&rows));
        volume->scope.tenant = pd_db_next_text(&rows);
        volume->name = pd_db_next_text(&rows);
        volume->token_epoch = pd_db_next_int(&rows);
    }
    return volumes;
}

static int find(struct volume *volume, struct store *store, const char *sql, const char *tenant,
                const char *reference, pd_arena *arena, pd_error *err)
{
    size_t count;
    const struct volume *found = volumes_select(
        store, PD_SQL(sql, pd_db_text(tenant), pd_db_text(reference)), arena, &count, err);
    if (!found)
        return -1;
    if (count == 0)
        return fail_volume_not_found(reference, err);
    *volume = *found;
    return 0;
}

int volume_find(struct volume *volume, struct store *store, const char *tenant,
                const char *reference, pd_arena *arena, pd_error *err)
{
    return find(volume, store, "SELECT " VOLUME_COLUMNS VOLUME_MEANT, tenant, reference, arena,
                err);
}

int volume_find_by_id(struct volume *volume, struct store *store, const char *tenant,
                      const char *id, pd_arena *arena, pd_error *err)
{
    return find(volume, store,
                "SELECT " VOLUME_COLUMNS " FROM volumes v"
                " WHERE tenant = $1 AND id = $2 AND name IS NOT NULL",
                tenant, id, arena, err);
}

int volume_get_keys(struct volume *volume, pd_error *err)
{
    struct scope *scope = &volume->scope;
    if (keyring_get(scope->store->keyring, scope->tenant, false, &scope->own, err) == 0)
        return 0;
    return err->code == PD_DATA_LOSS
               ? pd_fail_reason(err, PD_DATA_LOSS, PD_REASON_VOLUME_DAMAGED, "%s", err->message)
               : -1;
}

void volume_done(struct volume *volume)
{
    scope_done(&volume->scope);
}

int fail_volume_not_found(const char *reference, pd_error *err)
{
    if (!reference[0])
        return pd_fail(err, PD_INVALID_ARGUMENT, "volume is required: an id or a name");
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_VOLUME_NOT_FOUND,
                          "volume '%.128s' was not found", reference);
}

void prefer_indexes(pd_db_transaction *transaction)
{
    pd_db_queue(transaction, PD_SQL_PLAIN("SELECT set_config('enable_seqscan', 'off', true),"
                                          " set_config('jit', 'off', true)"));
}

struct job {
    const struct volume *volume;
    bool changes;
    fs_work *work;
    void *user;
    pd_arena *arena;
};

#define SELECT_USAGE                                                                               \
    "SELECT size_limit, used_bytes, file_count, next_number FROM volumes"                          \
    " WHERE number = $1 AND name IS NOT NULL"

static int begin(struct fs *fs, bool changes, pd_error *err)
{
    if (!changes)
        pd_db_queue(fs->transaction,
                    PD_SQL_PLAIN("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"));
    prefer_indexes(fs->transaction);
    pd_db_rows rows;
    if (fs_query(fs, PD_SQL(changes ? SELECT_USAGE " FOR UPDATE" : SELECT_USAGE, FS_VOLUME(fs)),
                 &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return fail_volume_not_found(fs->volume->id, err);
    fs->usage.size_limit = pd_db_next_int(&rows);
    fs->usage.used_bytes = pd_db_next_int(&rows);
    fs->usage.file_count = pd_db_next_int(&rows);
    fs->usage.next_number = pd_db_next_int(&rows);
    return 0;
}

static int run(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct job *job = user;
    struct fs fs = {job->volume, transaction, job->arena};
    if (begin(&fs, job->changes, err) < 0)
        return -1;
    const struct fs_usage before = fs.usage;
    if (job->work(&fs, job->user, err) < 0)
        return -1;
    if (memcmp(&before, &fs.usage, sizeof before) != 0)
        pd_db_queue(transaction,
                    PD_SQL("UPDATE volumes SET used_bytes = $2, file_count = $3, next_number = $4"
                           " WHERE number = $1",
                           FS_VOLUME(&fs), pd_db_int(fs.usage.used_bytes),
                           pd_db_int(fs.usage.file_count), pd_db_int(fs.usage.next_number)));
    return 0;
}

int fs_view(const struct volume *volume, fs_work *work, void *user, pd_arena *arena, pd_error *err)
{
    return pd_db_transact(volume->scope.store->db, run,
                          &(struct job){volume, false, work, user, arena}, err);
}

int fs_change(const struct volume *volume, fs_work *work, void *user, pd_arena *arena,
              pd_error *err)
{
    pd_cleanup(turn_end) struct turn turn;
    if (turn_await(&turn, volume->scope.store->turns, volume->number, err) < 0)
        return -1;
    return pd_db_transact(volume->scope.store->db, run,
                          &(struct job){volume, true, work, user, arena}, err);
}

int fs_query(struct fs *fs, pd_db_statement statement, pd_db_rows *rows, pd_error *err)
{
    return pd_db_query(fs->transaction, statement, fs->arena, rows, err);
}

void fs_set_refusal(struct fs *fs, int refusal, pd_error *err)
{
    static const struct {
        int refusal;
        pd_code code;
        const char *reason;
    } statuses[] = {
        {ENOENT, PD_NOT_FOUND, PD_REASON_FILE_NOT_FOUND},
        {ESTALE, PD_NOT_FOUND, PD_REASON_FILE_NOT_FOUND},
        {EEXIST, PD_ALREADY_EXISTS, ""},
        {ENOSPC, PD_RESOURCE_EXHAUSTED, PD_REASON_VOLUME_FULL},
        {EINVAL, PD_INVALID_ARGUMENT, ""},
        {ENAMETOOLONG, PD_INVALID_ARGUMENT, ""},
    };
    fs->refusal = refusal;
    pd_error_set(err, PD_FAILED_PRECONDITION, "", "%s", strerrordesc_np(refusal));
    for (size_t i = 0; i < PD_COUNT(statuses); i++)
        if (statuses[i].refusal == refusal)
            pd_error_set(err, statuses[i].code, statuses[i].reason, "%s", strerrordesc_np(refusal));
}

static int check_quota(struct fs *fs, uint64_t bytes, pd_error *err)
{
    if (!fs->knows_quota) {
        pd_db_rows rows;
        if (fs_query(fs,
                     PD_SQL("SELECT coalesce(lock_storage_room(tenant) + used_bytes, $2)"
                            " FROM volumes WHERE number = $1",
                            FS_VOLUME(fs), pd_db_int(INT64_MAX)),
                     &rows, err) < 0)
            return -1;
        fs->quota_bytes = pd_db_next_int(&rows);
        fs->knows_quota = true;
    }
    if ((int64_t)(fs->usage.used_bytes + bytes) <= fs->quota_bytes)
        return 0;
    fs->refusal = ENOSPC;
    return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_QUOTA_EXCEEDED,
                          "the tenant would pass its quota of stored bytes; delete files or "
                          "snapshots, or ask the operator to raise it");
}

int fs_check_room(struct fs *fs, uint64_t bytes, uint64_t files, pd_error *err)
{
    const uint64_t max_files = fs->volume->scope.store->volume_limits.max_files;
    bool too_large = bytes > 0 && fs->usage.used_bytes + bytes > fs->usage.size_limit;
    bool too_many = files > 0 && fs->usage.file_count + files > max_files;
    if (!too_large && !too_many)
        return bytes > 0 ? check_quota(fs, bytes, err) : 0;
    fs->refusal = ENOSPC;
    if (too_many)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_VOLUME_FULL,
                              "the volume has reached its limit of %ju files; remove some",
                              (uintmax_t)max_files);
    return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_VOLUME_FULL,
                          "the volume would pass its limit of %ju bytes; remove files, or raise it",
                          (uintmax_t)fs->usage.size_limit);
}
