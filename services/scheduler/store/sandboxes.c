#include "services/scheduler/store/sandboxes.h"

#include "common/base/clock.h"
#include "services/scheduler/store/cells.h"
#include "services/scheduler/store/leftovers.h"
#include "services/scheduler/store/outbox.h"

#define FIXED_COLUMNS                                                                              \
    "id, tenant_id, template, lifecycle, parent_sandbox_id, parent_snapshot_id, create_time"
#define CHANGING_COLUMNS                                                                           \
    "state, failure, vcpus, memory_mib, disk_mib, timeout_ms, expire_time, has_vm, host_id, "      \
    "runtime, generation, origin_id, head_id, last_snapshot_id, pause_snapshot_id, "               \
    "paused_disk_only, snapshot_time, setbacks, retry_time, operation, claim, claim_time, "        \
    "update_time, revision"
#define SELECT_WITH(sealed)                                                                        \
    "SELECT " FIXED_COLUMNS ", " CHANGING_COLUMNS ", labels::text, " sealed ", "                   \
    "array_to_string(rule_sets, ','), makeup, ports, for_build, owner, tree_id, chain, "           \
    "recovery, (SELECT heartbeat_time FROM hosts WHERE hosts.id = host_id), "                      \
    "(SELECT report->>'address' FROM hosts WHERE hosts.id = host_id) FROM sandboxes WHERE "
#define SELECT_WHERE SELECT_WITH("''::bytea, ''::bytea, NULL::bytea")
#define SELECT_WHOLE_WHERE SELECT_WITH("environment, policy, scope")

static void read_activation(pd_db_rows *rows, struct sandbox *sandbox)
{
    sandbox->state = sandbox_state_named(pd_db_next_text(rows));
    sandbox->failure = pd_db_next_text(rows);
    sandbox->shape = next_shape(rows);
    sandbox->timeout_ms = pd_db_next_int(rows);
    sandbox->expire_time = pd_db_next_time(rows);
    sandbox->has_vm = pd_db_next_bool(rows);
    sandbox->host_id = pd_db_next_text(rows);
    sandbox->runtime = pd_db_next_text(rows);
    sandbox->generation = (uint32_t)pd_db_next_int(rows);
}

static void read_history(pd_db_rows *rows, struct sandbox *sandbox)
{
    sandbox->origin_id = pd_db_next_text(rows);
    sandbox->head_id = pd_db_next_text(rows);
    sandbox->last_snapshot_id = pd_db_next_text(rows);
    sandbox->pause_snapshot_id = pd_db_next_text(rows);
    sandbox->paused_disk_only = pd_db_next_bool(rows);
    sandbox->snapshot_time = pd_db_next_time(rows);
    sandbox->setbacks = (uint32_t)pd_db_next_int(rows);
    sandbox->retry_time = pd_db_next_time(rows);
}

static int read_row(pd_db_rows *rows, struct sandbox *sandbox, pd_arena *arena, pd_error *err)
{
    sandbox->id = pd_db_next_text(rows);
    sandbox->tenant_id = pd_db_next_text(rows);
    sandbox->template = pd_db_next_text(rows);
    if (next_message(rows, &paddock__v1__lifecycle__descriptor, &sandbox->lifecycle, arena, err) <
        0)
        return -1;
    sandbox->parent_sandbox_id = pd_db_next_text(rows);
    sandbox->parent_snapshot_id = pd_db_next_text(rows);
    sandbox->create_time = pd_db_next_time(rows);
    read_activation(rows, sandbox);
    read_history(rows, sandbox);
    if (next_message(rows, &paddock__internal__v1__operation__descriptor, &sandbox->operation,
                     arena, err) < 0)
        return -1;
    sandbox->claim = pd_db_next_text(rows);
    sandbox->claim_time = pd_db_next_time(rows);
    sandbox->update_time = pd_db_next_time(rows);
    sandbox->revision = pd_db_next_int(rows);
    sandbox->labels = pd_db_next_text(rows);
    sandbox->environment.data = pd_db_next_bytes(rows, &sandbox->environment.len);
    sandbox->policy.data = pd_db_next_bytes(rows, &sandbox->policy.len);
    if (next_message(rows, &paddock__v1__scope__descriptor, &sandbox->scope, arena, err) < 0)
        return -1;
    sandbox->rule_sets = pd_db_next_text(rows);
    if (next_message(rows, &paddock__internal__v1__makeup__descriptor, &sandbox->makeup, arena,
                     err) < 0 ||
        next_message(rows, &paddock__v1__port_settings__descriptor, &sandbox->ports, arena, err) <
            0)
        return -1;
    sandbox->for_build = pd_db_next_bool(rows);
    sandbox->owner = pd_db_next_text(rows);
    sandbox->tree_id = pd_db_next_text(rows);
    if (next_message(rows, &paddock__v1__chain__descriptor, &sandbox->chain, arena, err) < 0 ||
        next_message(rows, &paddock__v1__recovery__descriptor, &sandbox->recovery, arena, err) < 0)
        return -1;
    if (!sandbox->chain)
        sandbox_join_chain(sandbox, NULL, arena);
    sandbox->host_heartbeat_time = pd_db_next_time(rows);
    sandbox->host_address = pd_db_next_text(rows);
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
        if (read_row(&rows, &list->items[i], arena, err) < 0)
            return -1;
    return 0;
}

int sandboxes_get(pd_db *db, const char *id, struct sandbox *sandbox, pd_arena *arena,
                  pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL(SELECT_WHERE "id = $1", pd_db_text(id)), arena, &rows, err) < 0)
        return -1;
    return rows.count ? read_row(&rows, sandbox, arena, err) : sandbox_fail_not_found(id, err);
}

static int query_one(pd_db_transaction *transaction, const char *sql, const char *id,
                     struct sandbox *sandbox, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction, PD_SQL(sql, pd_db_text(id)), arena, &rows, err) < 0)
        return -1;
    return rows.count ? read_row(&rows, sandbox, arena, err) : sandbox_fail_not_found(id, err);
}

int sandboxes_peek(pd_db_transaction *transaction, const char *id, struct sandbox *sandbox,
                   pd_arena *arena, pd_error *err)
{
    return query_one(transaction, SELECT_WHOLE_WHERE "id = $1", id, sandbox, arena, err);
}

int sandboxes_lock(pd_db_transaction *transaction, const char *id, struct sandbox *sandbox,
                   pd_arena *arena, pd_error *err)
{
    return query_one(transaction, SELECT_WHOLE_WHERE "id = $1 FOR NO KEY UPDATE", id, sandbox,
                     arena, err);
}

#define CHANGING_VALUES                                                                            \
    "$8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22, $23, $24, $25, "     \
    "$26, $27, $28, $29, $30, $31"

void sandboxes_save(pd_db_transaction *transaction, struct sandbox *sandbox)
{
    static const char sql[] =
        "INSERT INTO sandboxes (" FIXED_COLUMNS ", " CHANGING_COLUMNS ", labels, environment, "
        "  deletes_on_timeout, policy, rule_sets, makeup, ports, for_build, owner, chain, scope, "
        "  tree_id) "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, " CHANGING_VALUES ", $32::jsonb, $33, $34, "
        "  $35, string_to_array($36, ','), $37, $38, $39, $40, $41, $42, $43) "
        "ON CONFLICT (id) DO UPDATE SET (" CHANGING_COLUMNS ") = (" CHANGING_VALUES "), "
        "  deletes_on_timeout = $34, review_time = CASE WHEN $21 <> '' THEN 'epoch'::timestamptz "
        "END";
    pd_autoarena pd_arena arena = {0};
    sandbox->revision++;
    pd_db_queue(transaction,
                PD_SQL(sql, pd_db_text(sandbox->id), pd_db_text(sandbox->tenant_id),
                       pd_db_text(sandbox->template), message_value(sandbox->lifecycle, &arena),
                       pd_db_text(sandbox->parent_sandbox_id),
                       pd_db_text(sandbox->parent_snapshot_id), pd_db_time(sandbox->create_time),
                       pd_db_text(sandbox_state_name(sandbox->state)), pd_db_text(sandbox->failure),
                       SHAPE_VALUES(sandbox->shape), pd_db_int(sandbox->timeout_ms),
                       pd_db_time(sandbox->expire_time), pd_db_bool(sandbox->has_vm),
                       pd_db_text(sandbox->host_id), pd_db_text(sandbox->runtime),
                       pd_db_int(sandbox->generation), pd_db_text(sandbox->origin_id),
                       pd_db_text(sandbox->head_id), pd_db_text(sandbox->last_snapshot_id),
                       pd_db_text(sandbox->pause_snapshot_id),
                       pd_db_bool(sandbox->paused_disk_only), pd_db_time(sandbox->snapshot_time),
                       pd_db_int(sandbox->setbacks), pd_db_time(sandbox->retry_time),
                       message_value(sandbox->operation, &arena), pd_db_text(sandbox->claim),
                       pd_db_time(sandbox->claim_time), pd_db_time(sandbox->update_time),
                       pd_db_int(sandbox->revision), pd_db_text(sandbox->labels),
                       pd_db_bytes(sandbox->environment.data, sandbox->environment.len),
                       pd_db_bool(sandbox_deletes_on_timeout(sandbox)),
                       pd_db_bytes(sandbox->policy.data, sandbox->policy.len),
                       pd_db_text(sandbox->rule_sets), message_value(sandbox->makeup, &arena),
                       message_value(sandbox->ports, &arena), pd_db_bool(sandbox->for_build),
                       pd_db_text(sandbox->owner), message_value(sandbox->chain, &arena),
                       message_value(sandbox->scope, &arena), pd_db_text(sandbox->tree_id)));
}

void sandboxes_save_ports(pd_db_transaction *transaction, const struct sandbox *sandbox)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_queue(transaction,
                PD_SQL("UPDATE sandboxes SET ports = $2 WHERE id = $1", pd_db_text(sandbox->id),
                       message_value(sandbox->ports, &arena)));
}

void sandboxes_save_recovery(pd_db_transaction *transaction, const struct sandbox *sandbox)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_queue(transaction,
                PD_SQL("UPDATE sandboxes SET recovery = $2 WHERE id = $1", pd_db_text(sandbox->id),
                       message_value(sandbox->recovery, &arena)));
}

void sandboxes_save_policy(pd_db_transaction *transaction, const struct sandbox *sandbox)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_queue(transaction,
                PD_SQL("UPDATE sandboxes SET policy = $2, rule_sets = string_to_array($3, ','), "
                       "policy_revision = $4 WHERE id = $1",
                       pd_db_text(sandbox->id),
                       pd_db_bytes(sandbox->policy.data, sandbox->policy.len),
                       pd_db_text(sandbox->rule_sets), pd_db_text(new_id(&arena))));
}

int sandboxes_move(pd_db_transaction *transaction, struct sandbox *sandbox, const struct move *move,
                   pd_error *err)
{
    if (lifecycle_apply(sandbox, move, pd_wall_us(), err) < 0)
        return -1;
    pd_autoarena pd_arena arena = {0};
    if (move->kind == MOVE_DELETE)
        leftovers_add_detachment(transaction, sandbox);
    if (!sandbox->for_build)
        outbox_add(transaction, sandbox, lifecycle_event(sandbox, move, &arena));
    return 0;
}

int sandboxes_renew_claim(pd_db *db, const char *id, const char *claim, bool *held,
                          int64_t *heartbeat_time, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("UPDATE sandboxes SET claim_time = $3 WHERE id = $1 AND claim = $2 "
                         "RETURNING (SELECT heartbeat_time FROM hosts WHERE hosts.id = host_id)",
                         pd_db_text(id), pd_db_text(claim), pd_db_time(pd_wall_us())),
                  &arena, &rows, err) < 0)
        return -1;
    *held = rows.count > 0;
    *heartbeat_time = *held ? pd_db_next_time(&rows) : 0;
    return 0;
}

#define FILTERED                                                                                   \
    SELECT_WHERE "tenant_id = $1 AND state <> 'deleted' AND NOT for_build "                        \
                 "AND NOT (coalesce(expire_time <= $2, false) AND deletes_on_timeout) "            \
                 "AND coalesce(state = ANY (string_to_array($3, ',')), true) "                     \
                 "AND labels @> $4::jsonb AND coalesce(template = $5, true) "                      \
                 "AND create_time >= coalesce($6, '-infinity') "                                   \
                 "AND coalesce(parent_sandbox_id = $10, true) AND coalesce(owner = $11, true) "

int sandboxes_list(pd_db *db, const char *tenant_id, const struct sandbox_filter *filter,
                   const pd_page *page, struct sandbox_list *list, pd_arena *arena, pd_error *err)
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
                              pd_db_int((int64_t)page->size + 1), pd_db_text(filter->parent_id),
                              pd_db_text(filter->owner)),
                       list, arena, err);
}

int sandboxes_on_host(pd_db *db, const char *host_id, struct sandbox_list *list, pd_arena *arena,
                      pd_error *err)
{
    return select_list(
        db,
        PD_SQL(SELECT_WHERE "host_id = $1 AND has_vm ORDER BY snapshot_time", pd_db_text(host_id)),
        list, arena, err);
}

static int read_outline(pd_db_rows *rows, struct sandbox *sandbox, pd_arena *arena, pd_error *err)
{
    sandbox->id = pd_db_next_text(rows);
    sandbox->state = sandbox_state_named(pd_db_next_text(rows));
    sandbox->generation = (uint32_t)pd_db_next_int(rows);
    sandbox->snapshot_time = pd_db_next_time(rows);
    sandbox->retry_time = pd_db_next_time(rows);
    sandbox->update_time = pd_db_next_time(rows);
    if (next_message(rows, &paddock__v1__lifecycle__descriptor, &sandbox->lifecycle, arena, err) <
        0)
        return -1;
    return next_message(rows, &paddock__internal__v1__operation__descriptor, &sandbox->operation,
                        arena, err);
}

int sandboxes_outline_on_host(pd_db *db, const char *host_id, struct sandbox_list *list,
                              pd_arena *arena, pd_error *err)
{
    static const char sql[] = "SELECT id, state, generation, snapshot_time, retry_time, "
                              "update_time, lifecycle, operation FROM sandboxes "
                              "WHERE host_id = $1 AND has_vm";
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL(sql, pd_db_text(host_id)), arena, &rows, err) < 0)
        return -1;
    list->count = rows.count;
    list->items = pd_arena_array(arena, rows.count, sizeof *list->items);
    for (size_t i = 0; i < rows.count; i++) {
        list->items[i] = (struct sandbox){.has_vm = true, .host_id = host_id};
        if (read_outline(&rows, &list->items[i], arena, err) < 0)
            return -1;
    }
    return 0;
}

int sandboxes_on_host_or_busy(pd_db *db, const char *host_id, struct sandbox_list *list,
                              pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        SELECT_WHERE "(host_id = $1 AND has_vm) OR operation IS NOT NULL ORDER BY create_time, id";
    return select_list(db, PD_SQL(sql, pd_db_text(host_id)), list, arena, err);
}

int sandboxes_with_vm(pd_db *db, const char *after_host_id, const char *after_id, size_t limit,
                      struct sandbox_list *list, pd_arena *arena, pd_error *err)
{
    static const char sql[] = SELECT_WHERE "has_vm AND host_id >= $1 AND (host_id > $1 OR id > $2) "
                                           "ORDER BY host_id, id LIMIT $3";
    return select_list(
        db, PD_SQL(sql, pd_db_text(after_host_id), pd_db_text(after_id), pd_db_int((int64_t)limit)),
        list, arena, err);
}

int sandboxes_overdue(pd_db *db, int64_t now, size_t limit, struct sandbox_list *list,
                      pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        SELECT_WHERE "state <> 'deleted' AND expire_time <= $1 AND (deletes_on_timeout OR "
                     "  (operation IS NULL AND coalesce(retry_time <= $1, true))) "
                     "ORDER BY expire_time LIMIT $2";
    return select_list(db, PD_SQL(sql, pd_db_time(now), pd_db_int((int64_t)limit)), list, arena,
                       err);
}

int sandboxes_stranded(pd_db *db, int64_t now, size_t limit, struct sandbox_list *list,
                       pd_arena *arena, pd_error *err)
{
    static const char sql[] = SELECT_WHERE "state = 'paused' AND retry_time <= $1 "
                                           "AND operation IS NULL ORDER BY retry_time LIMIT $2";
    return select_list(db, PD_SQL(sql, pd_db_time(now), pd_db_int((int64_t)limit)), list, arena,
                       err);
}

int sandboxes_usable_ids(pd_db *db, pd_db_rows *ids, pd_arena *arena, pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL_PLAIN("SELECT id FROM sandboxes WHERE state IN ('running', 'paused') "
                                  "AND NOT for_build"),
                     arena, ids, err);
}

int sandboxes_unattended_ids(pd_db *db, int64_t time, pd_db_rows *ids, pd_arena *arena,
                             pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL("SELECT id FROM sandboxes WHERE operation IS NOT NULL "
                            "AND coalesce(claim_time < $1, true)",
                            pd_db_time(time)),
                     arena, ids, err);
}

int sandboxes_unreviewed_ids(pd_db *db, int64_t history_now, pd_db_rows *ids, pd_arena *arena,
                             pd_error *err)
{
    return pd_db_run(
        db,
        PD_SQL("SELECT id FROM sandboxes WHERE review_time <= $1 AND operation IS NULL "
               "ORDER BY review_time LIMIT 1000",
               pd_db_time(history_now)),
        arena, ids, err);
}

void sandboxes_plan_review(pd_db_transaction *transaction, const char *id, int64_t history_time)
{
    pd_db_queue(transaction, PD_SQL("UPDATE sandboxes SET review_time = $2 WHERE id = $1",
                                    pd_db_text(id), pd_db_time(history_time)));
}
