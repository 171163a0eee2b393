#include "services/scheduler/store/budgets.h"

#include "common/db/array.h"
#include "common/message/time.h"
#include "services/scheduler/store/cells.h"

#define COMPUTE_SPENT "compute_offset_us + compute_of_tree(budgets.tree_id)"

int budgets_find(pd_db_transaction *transaction, const char *tree_id, struct tree_budget *found,
                 pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "SELECT budget, CASE WHEN compute_offset_us IS NOT NULL THEN " COMPUTE_SPENT " END "
        "FROM budgets WHERE tree_id = $1";
    pd_db_rows rows;
    *found = (struct tree_budget){0};
    if (pd_db_query(transaction, PD_SQL(sql, pd_db_text(tree_id)), arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    if (next_message(&rows, &paddock__v1__budget__descriptor, &found->limits, arena, err) < 0)
        return -1;
    found->compute_us = pd_db_next_int(&rows);
    return 0;
}

Paddock__V1__Budget *budgets_lock(pd_db_transaction *transaction, const char *tenant_id,
                                  const char *tree_id, pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "INSERT INTO budgets (tree_id, tenant_id, budget) VALUES ($1, $2, '') "
        "ON CONFLICT (tree_id) DO UPDATE SET budget = budgets.budget "
        "RETURNING budget";
    pd_db_rows rows;
    Paddock__V1__Budget *limits;
    if (pd_db_query(transaction, PD_SQL(sql, pd_db_text(tree_id), pd_db_text(tenant_id)), arena,
                    &rows, err) < 0 ||
        next_message(&rows, &paddock__v1__budget__descriptor, &limits, arena, err) < 0)
        return NULL;
    return limits;
}

void budgets_save(pd_db_transaction *transaction, const char *tenant_id, const char *tree_id,
                  const Paddock__V1__Budget *limits)
{
    static const char sql[] =
        "INSERT INTO budgets (tree_id, tenant_id, budget, max_compute_us, compute_offset_us) "
        "VALUES ($1, $2, $3, CASE WHEN $4 THEN $5 END, CASE WHEN $4 THEN -compute_of_tree($1) END) "
        "ON CONFLICT (tree_id) DO UPDATE SET budget = excluded.budget, "
        "  revision = budgets.revision + 1, max_compute_us = excluded.max_compute_us, "
        "  compute_offset_us = coalesce(budgets.compute_offset_us, excluded.compute_offset_us)";
    pd_autoarena pd_arena arena = {0};
    pd_db_queue(transaction,
                PD_SQL(sql, pd_db_text(tree_id), pd_db_text(tenant_id),
                       message_value(limits, &arena), pd_db_bool(limits->compute_time != NULL),
                       pd_db_int(pd_duration_ms(limits->compute_time) * US_PER_MS)));
}

/* Only trees that run are added up, each once. */
int budgets_find_overdrawn(pd_db *db, pd_db_rows *ids, pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "WITH running AS MATERIALIZED ("
        "  SELECT * FROM budgets WHERE max_compute_us IS NOT NULL AND tree_id IN ("
        "    SELECT tree_id FROM sandboxes WHERE has_vm)), "
        "spent AS MATERIALIZED ("
        "  SELECT tree_id FROM running budgets WHERE " COMPUTE_SPENT " >= max_compute_us) "
        "SELECT id FROM spent JOIN sandboxes USING (tree_id) "
        "WHERE state = 'running' AND operation IS NULL LIMIT 1000";
    return pd_db_run(db, PD_SQL_PLAIN(sql), arena, ids, err);
}

int budgets_find_bare(pd_db *db, char ***tree_ids, size_t *count, pd_arena *arena, pd_error *err)
{
    static const char sql[] = "SELECT tree_id FROM budgets WHERE NOT EXISTS ("
                              "  SELECT FROM sandboxes WHERE tree_id = budgets.tree_id) LIMIT 1000";
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL_PLAIN(sql), arena, &rows, err) < 0)
        return -1;
    *count = rows.count;
    *tree_ids = pd_arena_array(arena, rows.count, sizeof **tree_ids);
    for (size_t i = 0; i < rows.count; i++)
        (*tree_ids)[i] = pd_db_next_text(&rows);
    return 0;
}

int budgets_remove(pd_db *db, char *const *tree_ids, size_t count, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    return pd_db_run(db,
                     PD_SQL("DELETE FROM budgets WHERE tree_id = ANY ($1)",
                            pd_db_texts(tree_ids, count, &arena)),
                     NULL, NULL, err);
}
