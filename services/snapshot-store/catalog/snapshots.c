#include "services/snapshot-store/catalog/snapshots.h"

#include "common/base/reason.h"

int fail_snapshot_not_found(struct snapshot_key key, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_SNAPSHOT_NOT_FOUND,
                          "the store has no snapshot %s; it was deleted, or never finished",
                          key.id);
}

int fail_parent_not_found(struct snapshot_key key, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_PARENT_NOT_FOUND,
                          "the store no longer has the parent snapshot %s", key.id);
}

static void read_root(pd_db_rows *rows, struct snapshot_row *row)
{
    row->root.data = pd_db_next_bytes(rows, &row->root.length);
    row->dropped = !row->root.data;
}

int snapshots_find(pd_db *db, struct snapshot_key key, pd_arena *arena, struct snapshot_row *row,
                   pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("WITH used AS (UPDATE snapshots SET use_time = now()"
                         "  WHERE $1 = '' AND tenant = $1 AND id = $2"
                         "  AND use_time < now() - interval '1 minute')"
                         " SELECT root FROM snapshots WHERE tenant = $1 AND id = $2",
                         pd_db_text(key.tenant), pd_db_text(key.id)),
                  arena, &rows, err) < 0)
        return -1;
    *row = (struct snapshot_row){key};
    if (rows.count > 0)
        read_root(&rows, row);
    return 0;
}

struct snapshot_row *snapshots_list(pd_db *db, const char *tenant, pd_arena *arena, size_t *count,
                                    pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT tenant, id, root FROM snapshots"
                         " WHERE root IS NOT NULL AND ($1 IS NULL OR tenant = $1)"
                         " ORDER BY tenant, use_time",
                         pd_db_text(tenant)),
                  arena, &rows, err) < 0)
        return NULL;
    *count = rows.count;
    struct snapshot_row *list = pd_arena_array(arena, *count, sizeof *list);
    for (size_t i = 0; i < *count; i++) {
        list[i].key.tenant = pd_db_next_text(&rows);
        list[i].key.id = pd_db_next_text(&rows);
        read_root(&rows, &list[i]);
    }
    return list;
}

struct commit {
    const struct lease *lease;
    const struct snapshot_row *row;
    const struct snapshot_key *parent;
    bool *added;
};

/* 1 if it exists, and then it cannot be dropped until the transaction ends. */
static int hold(pd_db_transaction *transaction, struct snapshot_key key, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT id FROM snapshots"
                           " WHERE tenant = $1 AND id = $2 AND root IS NOT NULL FOR SHARE",
                           pd_db_text(key.tenant), pd_db_text(key.id)),
                    &arena, &rows, err) < 0)
        return -1;
    return rows.count > 0;
}

static void limit_bases(pd_db_transaction *transaction, const char *id)
{
    pd_db_queue(transaction,
                PD_SQL("DELETE FROM snapshots WHERE tenant = '' AND id IN (SELECT id FROM snapshots"
                       " WHERE tenant = '' AND split_part(id, '/', 1) = split_part($1, '/', 1)"
                       " ORDER BY use_time DESC OFFSET $2)",
                       pd_db_text(id), pd_db_int(MAX_BASES_PER_HOST)));
}

static int commit(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct commit *job = user;
    struct snapshot_key key = job->row->key;
    if (lease_check(job->lease, transaction, err) < 0)
        return -1;
    /* Collection counts on this: what a snapshot inherits is never without a snapshot above it. */
    int held = job->parent ? hold(transaction, *job->parent, err) : 1;
    if (held <= 0)
        return held < 0 ? -1 : fail_parent_not_found(*job->parent, err);

    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("INSERT INTO snapshots (tenant, id, root) VALUES ($1, $2, $3)"
                           " ON CONFLICT DO NOTHING RETURNING id",
                           pd_db_text(key.tenant), pd_db_text(key.id),
                           pd_db_bytes(job->row->root.data, job->row->root.length)),
                    &arena, &rows, err) < 0)
        return -1;
    *job->added = rows.count > 0;
    held = *job->added ? 1 : hold(transaction, key, err);
    if (held <= 0)
        return held < 0 ? -1 : fail_snapshot_not_found(key, err);
    if (!key.tenant[0])
        limit_bases(transaction, key.id);
    lease_queue_end(job->lease, transaction);
    return 0;
}

int snapshots_commit(pd_db *db, struct lease *lease, const struct snapshot_row *row,
                     const struct snapshot_key *parent, bool *added, pd_error *err)
{
    if (pd_db_transact(db, commit, &(struct commit){lease, row, parent, added}, err) < 0)
        return -1;
    lease->ended = true;
    return 0;
}

int snapshots_drop(pd_db *db, const char *tenant, char *const *ids, size_t count, pd_error *err)
{
    pd_autobuffer pd_buffer joined = {0};
    for (size_t i = 0; i < count; i++)
        pd_buffer_printf(&joined, "%s%s", i ? " " : "", ids[i]);
    return pd_db_run(db,
                     PD_SQL("WITH noted AS (UPDATE accounts SET recount_due = true"
                            "  WHERE tenant = $1 AND NOT recount_due)"
                            " INSERT INTO snapshots (tenant, id)"
                            " SELECT DISTINCT $1, id FROM unnest(string_to_array($2, ' ')) id"
                            " ORDER BY id"
                            " ON CONFLICT (tenant, id) DO UPDATE SET root = NULL, use_time = now()",
                            pd_db_text(tenant), pd_db_text(pd_buffer_text(&joined))),
                     NULL, NULL, err);
}

int snapshots_expire(pd_db *db, int64_t base_lifetime_ms, pd_error *err)
{
    /* A drop is remembered for far longer than a grant or an upload lasts. */
    return pd_db_run(db,
                     PD_SQL("DELETE FROM snapshots"
                            " WHERE (tenant = '' AND use_time < now() - $1 * interval '1 ms')"
                            " OR (root IS NULL AND use_time < now() - interval '7 days')",
                            pd_db_int(base_lifetime_ms)),
                     NULL, NULL, err);
}
