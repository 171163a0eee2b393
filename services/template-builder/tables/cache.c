#include "services/template-builder/tables/cache.h"

int cache_find_step(const struct scope *scope, const char *key, const char **snapshot_id,
                    uint32_t *disk_mib, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("UPDATE cached_steps c SET use_time = now() FROM held_snapshots h "
                           "WHERE c.tenant_id = $1 AND key = $2 AND h.id = snapshot_id "
                           "RETURNING snapshot_id, disk_mib",
                           pd_db_text(scope->tenant_id), pd_db_text(key)),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    *snapshot_id = pd_db_next_text(&rows);
    *disk_mib = (uint32_t)pd_db_next_int(&rows);
    return 1;
}

int cache_put_step(const struct scope *scope, const char *key, const char *snapshot_id,
                   pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("INSERT INTO cached_steps VALUES ($1, $2, $3) "
                              "ON CONFLICT (tenant_id, key) DO UPDATE "
                              "SET snapshot_id = $3, use_time = now()",
                              pd_db_text(scope->tenant_id), pd_db_text(key),
                              pd_db_text(snapshot_id)),
                       NULL, err);
}

int cache_find_memory(const struct scope *scope, struct memory *memory, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("WITH found AS (SELECT snapshot_id FROM memories WHERE tenant_id = $1 "
                           "AND seed = $2 AND shape = $3 AND runtime = coalesce($4, runtime) "
                           "LIMIT 1), used AS (UPDATE memories SET use_time = now() "
                           "WHERE snapshot_id IN (TABLE found) AND " USED_A_WHILE_AGO ") "
                           "TABLE found",
                           pd_db_text(scope->tenant_id), pd_db_text(memory->seed),
                           pd_db_text(memory->shape), pd_db_text(memory->runtime)),
                    &rows, err) < 0)
        return -1;
    memory->snapshot_id = rows.count ? pd_db_next_text(&rows) : NULL;
    return rows.count > 0;
}

int cache_put_memory(const struct scope *scope, const struct memory *memory, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("INSERT INTO memories VALUES ($1, $2, $3, $4, $5) "
                              "ON CONFLICT (tenant_id, seed, shape, runtime) DO UPDATE "
                              "SET snapshot_id = $5, use_time = now()",
                              pd_db_text(scope->tenant_id), pd_db_text(memory->seed),
                              pd_db_text(memory->shape), pd_db_text(memory->runtime),
                              pd_db_text(memory->snapshot_id)),
                       NULL, err);
}

int cache_drop_memory(const struct scope *scope, const char *snapshot_id, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("DELETE FROM memories WHERE tenant_id = $1 AND snapshot_id = $2",
                              pd_db_text(scope->tenant_id), pd_db_text(snapshot_id)),
                       NULL, err);
}
