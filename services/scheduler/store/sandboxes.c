#include "services/scheduler/store/sandboxes.h"

#include "common/base/clock.h"
#include "services/scheduler/store/outbox.h"

#define COLUMNS                                                                                    \
    "id, tenant_id, template, vcpus, memory_mib, disk_mib, labels::text, timeout_ms, "             \
    "create_time, host_id, runtime, generation, state, failure, pooled, start_time, "              \
    "expire_time, update_time, revision, "                                                         \
    "(SELECT report->>'address' FROM hosts WHERE hosts.id = host_id)"
#define SELECT_WHERE "SELECT " COLUMNS " FROM sandboxes WHERE "

static struct sandbox read_row(pd_db_rows *rows)
{
    struct sandbox sandbox;
    sandbox.id = pd_db_next_text(rows);
    sandbox.tenant_id = pd_db_next_text(rows);
    sandbox.template = pd_db_next_text(rows);
    sandbox.shape.vcpus = (uint32_t)pd_db_next_int(rows);
    sandbox.shape.memory_mib = (uint32_t)pd_db_next_int(rows);
    sandbox.shape.disk_mib = (uint32_t)pd_db_next_int(rows);
    sandbox.labels = pd_db_next_text(rows);
    sandbox.timeout_ms = pd_db_next_int(rows);
    sandbox.create_time = pd_db_next_time(rows);
    sandbox.host_id = pd_db_next_text(rows);
    sandbox.runtime = pd_db_next_text(rows);
    sandbox.generation = (uint32_t)pd_db_next_int(rows);
    sandbox.state = sandbox_state_named(pd_db_next_text(rows));
    sandbox.failure = pd_db_next_text(rows);
    sandbox.pooled = pd_db_next_bool(rows);
    sandbox.start_time = pd_db_next_time(rows);
    sandbox.expire_time = pd_db_next_time(rows);
    sandbox.update_time = pd_db_next_time(rows);
    sandbox.revision = pd_db_next_int(rows);
    sandbox.host_address = pd_db_next_text(rows);
    return sandbox;
}

static int read_only_row(pd_db_rows *rows, const char *id, struct sandbox *sandbox, pd_error *err)
{
    if (rows->count == 0)
        return sandbox_fail_not_found(id, err);
    *sandbox = read_row(rows);
    return 0;
}

static int select_list(pd_db *db, pd_db_statement statement, struct sandbox_list *list,
                       pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db, statement, arena, &rows, err) < 0)
        return -1;
    list->count = rows.count;
    list->items = pd_arena_array(arena, rows.count, sizeof *list->items);
    for (size_t i = 0; i < rows.count; i++)
        list->items[i] = read_row(&rows);
    return 0;
}

int sandboxes_get(pd_db *db, const char *id, struct sandbox *sandbox, pd_arena *arena,
                  pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL(SELECT_WHERE "id = $1", pd_db_text(id)), arena, &rows, err) < 0)
        return -1;
    return read_only_row(&rows, id, sandbox, err);
}

int sandboxes_lock(pd_db_transaction *transaction, const char *id, struct sandbox *sandbox,
                   pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction, PD_SQL(SELECT_WHERE "id = $1 FOR NO KEY UPDATE", pd_db_text(id)),
                    arena, &rows, err) < 0)
        return -1;
    return read_only_row(&rows, id, sandbox, err);
}

static void queue_insert(pd_db_transaction *transaction, const struct sandbox *sandbox)
{
    pd_db_queue(
        transaction,
        PD_SQL("INSERT INTO sandboxes (id, tenant_id, template, vcpus, memory_mib, disk_mib, "
               "  labels, timeout_ms, create_time, update_time, host_id, runtime, generation, "
               "  state, revision, failure, pooled) "
               "VALUES ($1, $2, $3, $4, $5, $6, $7::jsonb, $8, $9, $9, $10, $11, $12, $13, $14, "
               "  '', false)",
               pd_db_text(sandbox->id), pd_db_text(sandbox->tenant_id),
               pd_db_text(sandbox->template), pd_db_int(sandbox->shape.vcpus),
               pd_db_int(sandbox->shape.memory_mib), pd_db_int(sandbox->shape.disk_mib),
               pd_db_text(sandbox->labels), pd_db_int(sandbox->timeout_ms),
               pd_db_time(sandbox->create_time), pd_db_text(sandbox->host_id),
               pd_db_text(sandbox->runtime), pd_db_int(sandbox->generation),
               pd_db_text(sandbox_state_name(sandbox->state)), pd_db_int(sandbox->revision)));
}

static void queue_update(pd_db_transaction *transaction, const struct sandbox *sandbox)
{
    pd_db_queue(transaction,
                PD_SQL("UPDATE sandboxes SET state = $2, failure = $3, pooled = $4, "
                       "  start_time = $5, expire_time = $6, update_time = $7, revision = $8 "
                       "WHERE id = $1",
                       pd_db_text(sandbox->id), pd_db_text(sandbox_state_name(sandbox->state)),
                       pd_db_text(sandbox->failure), pd_db_bool(sandbox->pooled),
                       pd_db_time(sandbox->start_time), pd_db_time(sandbox->expire_time),
                       pd_db_time(sandbox->update_time), pd_db_int(sandbox->revision)));
}

int sandboxes_move(pd_db_transaction *transaction, struct sandbox *sandbox, const struct move *move,
                   pd_error *err)
{
    if (lifecycle_apply(sandbox, move, pd_wall_us(), err) < 0)
        return -1;
    if (move->kind == MOVE_CREATE)
        queue_insert(transaction, sandbox);
    else
        queue_update(transaction, sandbox);
    pd_autoarena pd_arena arena = {0};
    outbox_add(transaction, sandbox, lifecycle_event(sandbox, move, &arena));
    return 0;
}

struct guarded_move {
    const struct sandbox *seen;
    const struct move *move;
    pd_arena *arena;
    struct sandbox current;
};

static int make_guarded_move(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct guarded_move *guarded = user;
    if (sandboxes_lock(transaction, guarded->seen->id, &guarded->current, guarded->arena, err) < 0)
        return -1;
    if (guarded->current.revision != guarded->seen->revision)
        return 0;
    return sandboxes_move(transaction, &guarded->current, guarded->move, err);
}

int sandboxes_move_if_unchanged(pd_db *db, struct sandbox *sandbox, const struct move *move,
                                pd_arena *arena, pd_error *err)
{
    struct guarded_move guarded = {sandbox, move, arena};
    if (pd_db_transact(db, make_guarded_move, &guarded, err) < 0)
        return -1;
    *sandbox = guarded.current;
    return 0;
}

#define FILTERED                                                                                   \
    SELECT_WHERE "tenant_id = $1 AND state <> 'deleted' AND coalesce(expire_time > $2, true) "     \
                 "AND coalesce(state = ANY (string_to_array($3, ',')), true) "                     \
                 "AND labels @> $4::jsonb AND coalesce(template = $5, true) "                      \
                 "AND create_time >= coalesce($6, '-infinity') "

int sandboxes_list(pd_db *db, const char *tenant_id, const struct sandbox_filter *filter,
                   const struct page *page, struct sandbox_list *list, pd_arena *arena,
                   pd_error *err)
{
    static const char oldest_first[] =
        FILTERED "AND (create_time, id) > (coalesce($7, '-infinity'), $8) "
                 "ORDER BY create_time, id LIMIT $9";
    static const char newest_first[] =
        FILTERED "AND (create_time, id) < (coalesce($7, 'infinity'), $8) "
                 "ORDER BY create_time DESC, id DESC LIMIT $9";
    return select_list(db,
                       PD_SQL(filter->oldest_first ? oldest_first : newest_first,
                              pd_db_text(tenant_id), pd_db_time(pd_wall_us()),
                              pd_db_text(filter->states), pd_db_text(filter->labels),
                              pd_db_text(filter->template), pd_db_time(filter->min_create_time),
                              pd_db_time(page->after_time), pd_db_text(page->after_name),
                              pd_db_int((int64_t)page->size + 1)),
                       list, arena, err);
}

int sandboxes_on_host(pd_db *db, const char *host_id, struct sandbox_list *list, pd_arena *arena,
                      pd_error *err)
{
    return select_list(db, PD_SQL(SELECT_WHERE "host_id = $1 AND has_vm", pd_db_text(host_id)),
                       list, arena, err);
}

int sandboxes_overdue(pd_db *db, int64_t now, int64_t started_by, size_t limit,
                      struct sandbox_list *list, pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "(" SELECT_WHERE "state <> 'deleted' AND expire_time <= $1 ORDER BY expire_time LIMIT $3) "
        "UNION ALL (" SELECT_WHERE "state = 'starting' AND create_time < $2 LIMIT $3)";
    return select_list(
        db, PD_SQL(sql, pd_db_time(now), pd_db_time(started_by), pd_db_int((int64_t)limit)), list,
        arena, err);
}

int sandboxes_running_ids(pd_db *db, pd_db_rows *ids, pd_arena *arena, pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL_PLAIN("SELECT id FROM sandboxes WHERE has_vm AND state = 'running'"),
                     arena, ids, err);
}
