#include "services/scheduler/store/snapshots.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/call/rights.h"
#include "services/scheduler/store/cells.h"

#define COLUMNS                                                                                    \
    "id, data_id, tenant_id, sandbox_id, kind, name, create_time, disk_only, vcpus, memory_mib, "  \
    "disk_mib, template, runtime, parent_id, stored_bytes, stall_us"
#define SELECT_ANY_WHERE                                                                           \
    "SELECT " COLUMNS ", inherited_bytes, for_build, platform, "                                   \
    "(SELECT array_to_string(host_ids[:16], ',') FROM snapshots data WHERE data.id = "             \
    "own.data_id) "                                                                                \
    "FROM snapshots own WHERE "
#define SELECT_WHERE SELECT_ANY_WHERE "state = 'ready' AND "
#define HIDE "UPDATE snapshots SET state = 'hidden', name = ''"

static struct snapshot read_row(pd_db_rows *rows, pd_arena *arena)
{
    struct snapshot snapshot;
    snapshot.id = pd_db_next_text(rows);
    snapshot.data_id = pd_db_next_text(rows);
    snapshot.tenant_id = pd_db_next_text(rows);
    snapshot.sandbox_id = pd_db_next_text(rows);
    snapshot.kind = (snapshot_kind)pd_db_next_int(rows);
    snapshot.name = pd_db_next_text(rows);
    snapshot.create_time = pd_db_next_time(rows);
    snapshot.disk_only = pd_db_next_bool(rows);
    snapshot.shape = next_shape(rows);
    snapshot.template = pd_db_next_text(rows);
    snapshot.runtime = pd_db_next_text(rows);
    snapshot.parent_id = pd_db_next_text(rows);
    snapshot.stored_bytes = (uint64_t)pd_db_next_int(rows);
    snapshot.stall_us = (uint64_t)pd_db_next_int(rows);
    snapshot.inherited_bytes = (uint64_t)pd_db_next_int(rows);
    snapshot.for_build = pd_db_next_bool(rows);
    snapshot.platform.data = pd_db_next_bytes(rows, &snapshot.platform.len);
    const char *holders = pd_db_next_text(rows);
    snapshot.holders = holders ? holders : "";
    snapshot.host_id = pd_arena_copy(arena, snapshot.holders, strcspn(snapshot.holders, ","));
    return snapshot;
}

static int select_list(pd_db_transaction *transaction, pd_db_statement statement,
                       struct snapshot_list *list, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction, statement, arena, &rows, err) < 0)
        return -1;
    list->count = rows.count;
    list->items = pd_arena_array(arena, rows.count, sizeof *list->items);
    for (size_t i = 0; i < rows.count; i++)
        list->items[i] = read_row(&rows, arena);
    return 0;
}

void snapshots_add_pending(pd_db_transaction *transaction, const struct snapshot *snapshot)
{
    pd_db_queue(
        transaction,
        PD_SQL("INSERT INTO snapshots (" COLUMNS
               ", host_ids, state, for_build) VALUES ($1, $2, $3, "
               "$4, $5, '', $6, $7, $8, $9, $10, $11, $12, $13, 0, 0, ARRAY[$14], 'pending', $15)",
               pd_db_text(snapshot->id), pd_db_text(snapshot->data_id),
               pd_db_text(snapshot->tenant_id), pd_db_text(snapshot->sandbox_id),
               pd_db_int(snapshot->kind), pd_db_time(snapshot->create_time),
               pd_db_bool(snapshot->disk_only), SHAPE_VALUES(snapshot->shape),
               pd_db_text(snapshot->template), pd_db_text(snapshot->runtime),
               pd_db_text(snapshot->parent_id), pd_db_text(snapshot->host_id),
               pd_db_bool(snapshot->for_build)));
}

void snapshots_publish(pd_db_transaction *transaction, const struct snapshot *snapshot)
{
    pd_db_queue(transaction,
                PD_SQL("UPDATE snapshots SET state = 'ready', name = $2, stored_bytes = $3, "
                       "stall_us = $4, platform = $5, ready_time = $6 "
                       "WHERE id = $1 AND state = 'pending'",
                       pd_db_text(snapshot->id), pd_db_text(snapshot->name),
                       pd_db_int((int64_t)snapshot->stored_bytes),
                       pd_db_int((int64_t)snapshot->stall_us),
                       pd_db_bytes(snapshot->platform.data, snapshot->platform.len),
                       pd_db_time(pd_wall_us())));
}

/* `holder` is the owner of the snapshot that has the name, or NULL if none has. */
static int check_name_holder(const char *holder, const struct sandbox *sandbox, const char *name,
                             bool take, pd_error *err)
{
    if (holder && !take)
        return pd_fail(err, PD_ALREADY_EXISTS,
                       "a snapshot is named %s already; choose another name, or move the name",
                       name);
    if (!pd_owner_admits(holder, sandbox->owner))
        return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_NOT_OWNER,
                              "the snapshot named %s belongs to %s; choose another name", name,
                              holder);
    return 0;
}

int snapshots_check_room(pd_db_transaction *transaction, const struct sandbox *sandbox,
                         const char *name, bool take, pd_error *err)
{
    static const char sql[] =
        "SELECT count(*), max(CASE WHEN name = nullif($2, '') THEN "
        "  coalesce((SELECT owner FROM sandboxes s WHERE s.id = own.sandbox_id), '') END) "
        "FROM snapshots own WHERE tenant_id = $1 AND state = 'ready' AND kind = $3 "
        "AND NOT for_build";
    pd_db_value tenant = pd_db_text(sandbox->tenant_id);
    pd_db_queue(
        transaction,
        PD_SQL("SELECT pg_advisory_xact_lock(hashtext('paddock names'), hashtext($1))", tenant));
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction, PD_SQL(sql, tenant, pd_db_text(name), pd_db_int(SNAPSHOT_MANUAL)),
                    &arena, &rows, err) < 0)
        return -1;
    if (pd_db_next_int(&rows) >= MAX_MANUAL_SNAPSHOTS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "a tenant may keep %d snapshots; delete some",
                       MAX_MANUAL_SNAPSHOTS);
    return check_name_holder(pd_db_next_text(&rows), sandbox, name, take, err);
}

int snapshots_make_room(pd_db_transaction *transaction, const struct sandbox *sandbox,
                        const char *name, bool take, pd_error *err)
{
    if (snapshots_check_room(transaction, sandbox, name, take, err) < 0)
        return -1;
    if (take && *name)
        pd_db_queue(transaction,
                    PD_SQL("UPDATE snapshots SET name = '' WHERE tenant_id = $1 AND name = $2",
                           pd_db_text(sandbox->tenant_id), pd_db_text(name)));
    return 0;
}

/* `for_build` is null for either kind. */
static int lock_one(pd_db_transaction *transaction, const char *tenant_id, const char *id_or_name,
                    pd_db_value for_build, struct snapshot *snapshot, pd_arena *arena,
                    pd_error *err)
{
    struct snapshot_list found;
    if (select_list(transaction,
                    PD_SQL(SELECT_WHERE
                           "tenant_id = $1 AND (id = $2 OR (name = $2 AND name <> '')) "
                           "AND coalesce(for_build = $3, true) "
                           "ORDER BY id = $2 DESC LIMIT 1 FOR NO KEY UPDATE",
                           pd_db_text(tenant_id), pd_db_text(id_or_name), for_build),
                    &found, arena, err) < 0)
        return -1;
    if (found.count == 0)
        return snapshot_fail_not_found(id_or_name, err);
    *snapshot = found.items[0];
    return 0;
}

int snapshots_lock(pd_db_transaction *transaction, const char *tenant_id, const char *id_or_name,
                   struct snapshot *snapshot, pd_arena *arena, pd_error *err)
{
    return lock_one(transaction, tenant_id, id_or_name, pd_db_bool(false), snapshot, arena, err);
}

int snapshots_lock_for_build(pd_db_transaction *transaction, const char *tenant_id, const char *id,
                             struct snapshot *snapshot, pd_arena *arena, pd_error *err)
{
    return lock_one(transaction, tenant_id, id, pd_db_bool(true), snapshot, arena, err);
}

int snapshots_lock_either(pd_db_transaction *transaction, const char *tenant_id, const char *id,
                          struct snapshot *snapshot, pd_arena *arena, pd_error *err)
{
    pd_db_value either = pd_db_bool(false);
    either.null = true;
    return lock_one(transaction, tenant_id, id, either, snapshot, arena, err);
}

int snapshots_find_data(pd_db_transaction *transaction, const char *id,
                        const struct snapshot **snapshot, pd_arena *arena, pd_error *err)
{
    struct snapshot_list found;
    if (select_list(transaction,
                    PD_SQL(SELECT_ANY_WHERE "id = $1 AND state <> 'pending'", pd_db_text(id)),
                    &found, arena, err) < 0)
        return -1;
    *snapshot = found.count ? found.items : NULL;
    return 0;
}

int snapshots_lock_at(pd_db_transaction *transaction, const char *sandbox_id, int64_t time,
                      struct snapshot *snapshot, pd_arena *arena, pd_error *err)
{
    struct snapshot_list found;
    if (select_list(transaction,
                    PD_SQL(SELECT_WHERE
                           "sandbox_id = $1 AND create_time <= $2 "
                           "ORDER BY create_time DESC, disk_only LIMIT 1 FOR NO KEY UPDATE",
                           pd_db_text(sandbox_id), pd_db_time(time)),
                    &found, arena, err) < 0)
        return -1;
    if (found.count > 0) {
        *snapshot = found.items[0];
        return 0;
    }
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT min(create_time), max(create_time) FROM snapshots "
                           "WHERE sandbox_id = $1 AND state = 'ready'",
                           pd_db_text(sandbox_id)),
                    arena, &rows, err) < 0)
        return -1;
    int64_t oldest = pd_db_next_time(&rows);
    return snapshot_fail_too_early(sandbox_id, time, oldest, pd_db_next_time(&rows), err);
}

int snapshots_lock_before(pd_db_transaction *transaction, const char *sandbox_id, int64_t time,
                          const char *own_id, struct snapshot *snapshot, pd_arena *arena,
                          pd_error *err)
{
    struct snapshot_list found;
    if (select_list(
            transaction,
            PD_SQL(SELECT_WHERE
                   "sandbox_id = $1 AND (coalesce(ready_time, create_time) <= $2 OR id = $3) "
                   "ORDER BY id = $3 DESC, create_time DESC, disk_only LIMIT 1 "
                   "FOR NO KEY UPDATE",
                   pd_db_text(sandbox_id), pd_db_time(time), pd_db_text(own_id)),
            &found, arena, err) < 0)
        return -1;
    if (found.count == 0)
        return pd_fail_reason(
            err, PD_NOT_FOUND, PD_REASON_SNAPSHOT_NOT_FOUND,
            "sandbox %s has no snapshot from before that event; a sandbox that is "
            "created with snapshot_before_commands has one for each command",
            sandbox_id);
    *snapshot = found.items[0];
    return 0;
}

int snapshots_list(pd_db_transaction *transaction, const struct snapshot_filter *filter,
                   const pd_page *page, struct snapshot_list *list, pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        SELECT_WHERE "tenant_id = $1 AND NOT for_build "
                     "AND ($2 IS NULL OR sandbox_id = $2) AND ($3 >> kind) & 1 = 1 "
                     "AND (create_time, id) < (coalesce($4, 'infinity'), $5) "
                     "ORDER BY create_time DESC, id DESC LIMIT $6";
    return select_list(transaction,
                       PD_SQL(sql, pd_db_text(filter->tenant_id), pd_db_text(filter->sandbox_id),
                              pd_db_int(filter->kinds), pd_db_time(page->after_time),
                              pd_db_text(page->after_name), pd_db_int((int64_t)page->size + 1)),
                       list, arena, err);
}

int snapshots_history(pd_db_transaction *transaction, const char *sandbox_id,
                      struct snapshot_list *list, pd_arena *arena, pd_error *err)
{
    return select_list(transaction,
                       PD_SQL(SELECT_WHERE "sandbox_id = $1 AND kind <> $2 ORDER BY create_time",
                              pd_db_text(sandbox_id), pd_db_int(SNAPSHOT_MANUAL)),
                       list, arena, err);
}

void snapshots_note_use(pd_db_transaction *transaction, const char *data_id, const char *host_id)
{
    pd_db_queue(transaction,
                PD_SQL("UPDATE snapshots SET host_ids = $2 || array_remove(host_ids, $2) "
                       "WHERE id = $1 AND host_ids[1] <> $2",
                       pd_db_text(data_id), pd_db_text(host_id)));
}

void snapshots_note_inheritance(pd_db_transaction *transaction, const struct snapshot *snapshot)
{
    pd_db_queue(transaction,
                PD_SQL("UPDATE snapshots SET inherited_bytes = $2 WHERE id = $1",
                       pd_db_text(snapshot->id), pd_db_int((int64_t)snapshot->inherited_bytes)));
}

void snapshots_hide(pd_db_transaction *transaction, const char *id)
{
    pd_db_queue(transaction, PD_SQL(HIDE " WHERE id = $1", pd_db_text(id)));
}

void snapshots_abandon_pending(pd_db_transaction *transaction, const char *sandbox_id)
{
    pd_db_queue(transaction, PD_SQL(HIDE " WHERE sandbox_id = $1 AND state = 'pending'",
                                    pd_db_text(sandbox_id)));
}

void snapshots_purge_history(pd_db_transaction *transaction, const char *sandbox_id, bool always)
{
    /* The erasure covers the pages of snapshots that expired earlier. */
    static const char sql[] =
        "WITH purged AS (SELECT s.id, tenant_id FROM sandboxes s JOIN tenants t ON t.id = tenant_id"
        "    WHERE s.id = $1 AND ($3 OR purge_on_delete) AND last_snapshot_id <> ''),"
        "  noted AS (INSERT INTO erasures (tenant_id) SELECT tenant_id FROM purged) " HIDE
        ", erase = true WHERE sandbox_id = $1 AND (kind <> $2 OR state <> 'ready') "
        "AND ($3 OR (SELECT purge_on_delete FROM tenants WHERE id = tenant_id))";
    pd_db_queue(transaction, PD_SQL(sql, pd_db_text(sandbox_id), pd_db_int(SNAPSHOT_MANUAL),
                                    pd_db_bool(always)));
}

void snapshots_purge_tenant(pd_db_transaction *transaction, const char *tenant_id)
{
    pd_db_value tenant = pd_db_text(tenant_id);
    pd_db_queue(transaction, PD_SQL(HIDE ", erase = true WHERE tenant_id = $1", tenant));
    pd_db_queue(transaction, PD_SQL("INSERT INTO erasures (tenant_id) VALUES ($1)", tenant));
}

int snapshots_check_grant(pd_db *db, pd_snapshot_grant *grant, const char **pausing_id,
                          pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "SELECT tenant_id, CASE WHEN state = 'pending' AND kind = $4 THEN sandbox_id END "
        "FROM snapshots own WHERE id = $1 AND ("
        "  (state = 'pending' AND host_ids[1] = $2) OR (NOT $3 AND EXISTS ("
        "    SELECT FROM sandboxes WHERE has_vm AND host_id = $2 AND $1 IN (origin_id, head_id))))";
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL(sql, pd_db_text(grant->snapshot_id), pd_db_text(grant->host_id),
                         pd_db_bool(grant->write), pd_db_int(SNAPSHOT_PAUSE)),
                  arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return snapshot_fail_not_found(grant->snapshot_id, err);
    grant->tenant_id = pd_db_next_text(&rows);
    *pausing_id = pd_db_next_text(&rows);
    return 0;
}

int snapshots_check_build_grant(pd_db *db, const pd_snapshot_grant *grant, pd_error *err)
{
    static const char sql[] =
        "SELECT FROM snapshots WHERE id = $1 AND tenant_id = $2 AND for_build AND "
        "  CASE WHEN $3 THEN state = 'pending' AND sandbox_id = '' ELSE state = 'ready' END";
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL(sql, pd_db_text(grant->snapshot_id), pd_db_text(grant->tenant_id),
                         pd_db_bool(grant->write)),
                  &arena, &rows, err) < 0)
        return -1;
    return rows.count ? 0 : snapshot_fail_not_found(grant->snapshot_id, err);
}

void snapshots_publish_upload(pd_db_transaction *transaction, const char *tenant_id, const char *id,
                              uint64_t stored_bytes)
{
    pd_db_queue(transaction,
                PD_SQL("UPDATE snapshots SET state = 'ready', stored_bytes = $3 WHERE id = $1 "
                       "AND tenant_id = $2 AND state = 'pending' AND sandbox_id = ''",
                       pd_db_text(id), pd_db_text(tenant_id), pd_db_int((int64_t)stored_bytes)));
}

void snapshots_release(pd_db_transaction *transaction, const char *tenant_id, const char *ids)
{
    pd_db_queue(transaction, PD_SQL(HIDE " WHERE id = ANY (string_to_array($1, ',')) "
                                         "AND tenant_id = $2 AND for_build "
                                         "AND (state = 'ready' OR sandbox_id = '')",
                                    pd_db_text(ids), pd_db_text(tenant_id)));
}

int snapshots_list_for_build(pd_db_transaction *transaction, const char *after_id, int64_t until,
                             struct snapshot_list *list, pd_arena *arena, pd_error *err)
{
    return select_list(
        transaction,
        PD_SQL(SELECT_WHERE "for_build AND id > $1 AND create_time <= $2 ORDER BY id LIMIT $3",
               pd_db_text(after_id), pd_db_time(until), pd_db_int(BUILD_SNAPSHOT_BATCH)),
        list, arena, err);
}
