#include "services/scheduler/store/hosts.h"

#include <string.h>

#include "common/db/array.h"
#include "common/json/json.h"

#define SELECT_WITH(report)                                                                        \
    "SELECT id, " report ", report_hash, heartbeat_time, memory_used_mib, vcpus_used, "            \
    "sandbox_count, cordoned, draining FROM hosts "
#define SELECT_HOSTS SELECT_WITH("report::text")
#define SELECT_WITHOUT_REPORTS SELECT_WITH("NULL::text")

static int read_rows(pd_db_rows *rows, struct host_list *list, pd_arena *arena, pd_error *err)
{
    list->count = rows->count;
    list->items = pd_arena_array(arena, rows->count, sizeof *list->items);
    for (struct host *host = list->items; host < list->items + list->count; host++) {
        host->id = pd_db_next_text(rows);
        const char *json = pd_db_next_text(rows);
        if (json &&
            pd_json_decode(&paddock__internal__v1__heartbeat__descriptor, json, strlen(json),
                           PD_JSON_IGNORE_UNKNOWN, arena, &host->report, NULL) < 0)
            return pd_fail(err, PD_INTERNAL, "the record of host %s is damaged", host->id);
        host->report_hash = pd_db_next_int(rows);
        host->heartbeat_time = pd_db_next_time(rows);
        host->memory_used_mib = (uint64_t)pd_db_next_int(rows);
        host->vcpus_used = (uint32_t)pd_db_next_int(rows);
        host->sandbox_count = (uint32_t)pd_db_next_int(rows);
        host->cordoned = pd_db_next_bool(rows);
        host->draining = pd_db_next_bool(rows);
    }
    return 0;
}

static int query(pd_db_transaction *transaction, pd_db_statement statement, struct host_list *list,
                 pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction, statement, arena, &rows, err) < 0)
        return -1;
    return read_rows(&rows, list, arena, err);
}

int hosts_peek_all(pd_db_transaction *transaction, struct host_list *list, pd_arena *arena,
                   pd_error *err)
{
    return query(transaction, PD_SQL_PLAIN(SELECT_HOSTS "ORDER BY id"), list, arena, err);
}

int hosts_peek_usage(pd_db_transaction *transaction, struct host_list *list, pd_arena *arena,
                     pd_error *err)
{
    return query(transaction, PD_SQL_PLAIN(SELECT_WITHOUT_REPORTS "ORDER BY id"), list, arena, err);
}

static pd_db_value id_array(const char *const *ids, size_t count, pd_arena *arena)
{
    pd_db_value *values = pd_arena_array(arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = pd_db_text(ids[i]);
    return pd_db_array(values, count, arena);
}

int hosts_peek(pd_db_transaction *transaction, const char *const *ids, size_t count,
               struct host_list *list, pd_arena *arena, pd_error *err)
{
    return query(
        transaction,
        PD_SQL(SELECT_HOSTS "WHERE id = ANY ($1) ORDER BY id", id_array(ids, count, arena)), list,
        arena, err);
}

int hosts_lock_usage(pd_db_transaction *transaction, const char *const *ids, size_t count,
                     struct host_list *list, pd_arena *arena, pd_error *err)
{
    /* Postgres plans the second anew for each array, which takes longer than running it. */
    static const char one[] = SELECT_WITHOUT_REPORTS "WHERE id = $1 FOR NO KEY UPDATE";
    static const char many[] =
        SELECT_WITHOUT_REPORTS "WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE";
    return query(transaction,
                 count == 1 ? PD_SQL(one, pd_db_text(*ids))
                            : PD_SQL(many, id_array(ids, count, arena)),
                 list, arena, err);
}

int hosts_list(pd_db *db, const pd_page *page, struct host_list *list, pd_arena *arena,
               pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL(SELECT_HOSTS "WHERE id > coalesce($1, '') ORDER BY id LIMIT $2",
                         pd_db_text(page ? page->after_name : NULL),
                         pd_db_int(page ? (int64_t)page->size + 1 : INT32_MAX)),
                  arena, &rows, err) < 0)
        return -1;
    return read_rows(&rows, list, arena, err);
}

int hosts_list_addresses(pd_db *db, struct host_list *list, pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        SELECT_WITH("jsonb_build_object('address', report->'address', "
                    "'egressAddress', report->'egressAddress')::text") "ORDER BY id";
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL_PLAIN(sql), arena, &rows, err) < 0)
        return -1;
    return read_rows(&rows, list, arena, err);
}

static int fail_not_found(const char *id, pd_error *err)
{
    return pd_fail(err, PD_NOT_FOUND, "host '%.64s' was not found", id);
}

int hosts_get(pd_db *db, const char *id, struct host *host, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    struct host_list list;
    if (pd_db_run(db, PD_SQL(SELECT_HOSTS "WHERE id = $1", pd_db_text(id)), arena, &rows, err) <
            0 ||
        read_rows(&rows, &list, arena, err) < 0)
        return -1;
    if (list.count == 0)
        return fail_not_found(id, err);
    *host = list.items[0];
    return 0;
}

int hosts_set_standing(pd_db_transaction *transaction, const char *id, enum standing standing,
                       pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("UPDATE hosts SET cordoned = $2, draining = $3, "
                           "move_failure = CASE WHEN $3 THEN move_failure ELSE '' END "
                           "WHERE id = $1 RETURNING id",
                           pd_db_text(id), pd_db_bool(standing != HOST_OPEN),
                           pd_db_bool(standing == HOST_DRAINING)),
                    &arena, &rows, err) < 0)
        return -1;
    return rows.count ? 0 : fail_not_found(id, err);
}

int hosts_remove(pd_db_transaction *transaction, const char *id, uint32_t *sandbox_count,
                 pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(
            transaction,
            PD_SQL("DELETE FROM hosts WHERE id = $1 RETURNING sandbox_count", pd_db_text(id)),
            &arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return fail_not_found(id, err);
    *sandbox_count = (uint32_t)pd_db_next_int(&rows);
    pd_db_queue(transaction, PD_SQL("DELETE FROM evictions WHERE host_id = $1", pd_db_text(id)));
    return 0;
}

int hosts_draining(pd_db *db, struct host_list *list, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL_PLAIN(SELECT_HOSTS "WHERE draining AND sandbox_count > 0 ORDER BY id"),
                  arena, &rows, err) < 0)
        return -1;
    return read_rows(&rows, list, arena, err);
}

void hosts_note_move_failure(pd_db_transaction *transaction, const char *id, const char *failure)
{
    pd_db_queue(transaction, PD_SQL("UPDATE hosts SET move_failure = $2 WHERE id = $1",
                                    pd_db_text(id), pd_db_text(failure)));
}

int hosts_move_failure(pd_db *db, const char *id, const char **failure, pd_arena *arena,
                       pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL("SELECT move_failure FROM hosts WHERE id = $1", pd_db_text(id)), arena,
                  &rows, err) < 0)
        return -1;
    *failure = rows.count ? pd_db_next_text(&rows) : "";
    return 0;
}

int hosts_concerned(pd_db *db, const struct concern *concern, struct host_list *list,
                    pd_arena *arena, pd_error *err)
{
    static const char of_one[] =
        SELECT_HOSTS "WHERE id = (SELECT host_id FROM sandboxes WHERE id = $1 AND has_vm)";
    static const char of_many[] = SELECT_HOSTS
        "WHERE EXISTS (SELECT FROM sandboxes own WHERE has_vm AND host_id = hosts.id "
        "  AND coalesce(tenant_id = $1, true) AND ($2 IS NULL OR $2 = ANY (rule_sets) OR EXISTS ("
        "    SELECT FROM ceilings WHERE $2 = ANY (ceilings.rule_sets) "
        "    AND coalesce(ceilings.tenant_id = own.tenant_id, true)))) ORDER BY id";
    static const char of_tree[] =
        SELECT_HOSTS "WHERE id IN (SELECT host_id FROM sandboxes WHERE has_vm AND "
                     "  tree_id = (SELECT tree_id FROM sandboxes WHERE id = $1)) ORDER BY id";
    const char *named = concern->sandbox_id ? concern->sandbox_id : concern->relative;
    pd_db_rows rows;
    if (pd_db_run(
            db,
            named ? PD_SQL(concern->sandbox_id ? of_one : of_tree, pd_db_text(named))
                  : PD_SQL(of_many, pd_db_text(concern->tenant_id), pd_db_text(concern->rule_set)),
            arena, &rows, err) < 0)
        return -1;
    return read_rows(&rows, list, arena, err);
}

int hosts_heartbeat_time(pd_db_transaction *transaction, const char *id, int64_t *time,
                         pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT heartbeat_time FROM hosts WHERE id = $1", pd_db_text(id)),
                    &arena, &rows, err) < 0)
        return -1;
    *time = rows.count ? pd_db_next_time(&rows) : 0;
    return 0;
}
