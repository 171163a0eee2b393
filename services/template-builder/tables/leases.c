#include "services/template-builder/tables/leases.h"

#include "common/base/text.h"
#include "common/db/array.h"

#define RUNNING_WITH_KEY "tenant_id = $1 AND key = $2 AND end_time IS NULL"

int leases_claim(const struct scope *scope, const char *id, const char *key, int64_t lease_ms,
                 char holder[PD_ID_SIZE], pd_error *err)
{
    const pd_db_value tenant = pd_db_text(scope->tenant_id);
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("DELETE FROM builder_jobs WHERE " RUNNING_WITH_KEY
                           " AND lease_end < now()",
                           tenant, pd_db_text(key)),
                    NULL, err) < 0 ||
        scope_query(scope,
                    PD_SQL("INSERT INTO builder_jobs "
                           "SELECT $3, $1, $2, now() + $4 * interval '1 millisecond' WHERE "
                           "NOT EXISTS (SELECT FROM builder_tenants WHERE id = $1 AND erased) "
                           "ON CONFLICT DO NOTHING RETURNING id",
                           tenant, pd_db_text(key), pd_db_text(id), pd_db_int(lease_ms)),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0 && scope_query(scope,
                                       PD_SQL("SELECT id FROM builder_jobs WHERE " RUNNING_WITH_KEY,
                                              tenant, pd_db_text(key)),
                                       &rows, err) < 0)
        return -1;
    pd_text_copy(holder, PD_ID_SIZE, rows.count ? pd_db_next_text(&rows) : "");
    return 0;
}

int leases_renew(const struct scope *scope, const pd_db_value *ids, size_t count, int64_t lease_ms,
                 pd_db_rows *kept, pd_error *err)
{
    return scope_query(
        scope,
        PD_SQL("UPDATE builder_jobs SET lease_end = now() + $2 * interval '1 millisecond' "
               "WHERE id = ANY($1) RETURNING id",
               pd_db_array(ids, count, scope->arena), pd_db_int(lease_ms)),
        kept, err);
}

int leases_check(const struct scope *scope, const char *id, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("SELECT id FROM builder_jobs WHERE id = $1 AND end_time IS NULL "
                           "FOR KEY SHARE",
                           pd_db_text(id)),
                    &rows, err) < 0)
        return -1;
    return rows.count ? 0 : pd_fail(err, PD_ABORTED, "the work was cancelled or taken over");
}

int leases_end(const struct scope *scope, const char *id, const char *result,
               const pd_error *failure, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("WITH unpinned AS (DELETE FROM job_pins WHERE job_id = $1) "
                              "UPDATE builder_jobs SET end_time = now(), code = $2, reason = $3, "
                              "result = $4 WHERE id = $1",
                              pd_db_text(id), pd_db_int(failure ? failure->code : PD_OK),
                              pd_db_text(failure ? failure->reason : ""),
                              pd_db_text(failure ? failure->message : result)),
                       NULL, err);
}

int leases_drop(const struct scope *scope, const char *id, pd_error *err)
{
    return scope_query(scope, PD_SQL("DELETE FROM builder_jobs WHERE id = $1", pd_db_text(id)),
                       NULL, err);
}

int leases_outcome(const struct scope *scope, const char *id, enum job_state *state,
                   const char **result, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("SELECT end_time IS NULL, code, reason, result FROM builder_jobs "
                           "WHERE tenant_id = $1 AND id = $2 "
                           "AND (end_time IS NOT NULL OR lease_end >= now())",
                           pd_db_text(scope->tenant_id), pd_db_text(id)),
                    &rows, err) < 0)
        return -1;
    *state = JOB_GONE;
    *result = NULL;
    if (rows.count == 0)
        return 0;
    *state = pd_db_next_bool(&rows) ? JOB_RUNNING : JOB_SUCCEEDED;
    pd_code code = pd_code_from_number(pd_db_next_int(&rows));
    const char *reason = pd_db_next_text(&rows);
    *result = pd_db_next_text(&rows);
    return code == PD_OK ? 0 : pd_fail_reason(err, code, reason, "%s", *result);
}

int leases_failed_lately(const struct scope *scope, const char *key, pd_error *err)
{
    int64_t count;
    if (scope_count(scope,
                    PD_SQL("SELECT count(*) FROM builder_jobs WHERE tenant_id = $1 AND key = $2 "
                           "AND code <> 0 AND end_time > now() - interval '1 minute'",
                           pd_db_text(scope->tenant_id), pd_db_text(key)),
                    &count, err) < 0)
        return -1;
    return count > 0;
}

int leases_pin(const struct scope *scope, const char *id, const char *snapshot_id, pd_error *err)
{
    if (scope_query(scope,
                    PD_SQL("INSERT INTO job_pins VALUES ($1, $2) ON CONFLICT DO NOTHING",
                           pd_db_text(id), pd_db_text(snapshot_id)),
                    NULL, err) == 0)
        return 0;
    if (err->code != PD_FAILED_PRECONDITION)
        return -1;
    return pd_fail(err, PD_UNAVAILABLE, "a snapshot expired just as it was needed");
}

int leases_hold(const struct scope *scope, const char *id, const char *snapshot_id,
                uint32_t disk_mib, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("WITH held AS (INSERT INTO held_snapshots VALUES ($2, $3, $4)) "
                              "INSERT INTO job_pins VALUES ($1, $2)",
                              pd_db_text(id), pd_db_text(snapshot_id), pd_db_text(scope->tenant_id),
                              pd_db_int(disk_mib)),
                       NULL, err);
}
