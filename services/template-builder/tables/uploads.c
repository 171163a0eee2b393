#include "services/template-builder/tables/uploads.h"

#include "common/base/reason.h"

int uploads_use(const struct scope *scope, const char *key, struct upload *upload, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("UPDATE uploads SET use_time = now() WHERE tenant_id = $1 AND key = $2 "
                           "RETURNING key, digest, size, snapshot_id",
                           pd_db_text(scope->tenant_id), pd_db_text(key)),
                    &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_UPLOAD_NOT_FOUND,
                              "there is no upload '%.140s'; it may have expired, so send it again",
                              key);
    upload->key = pd_db_next_text(&rows);
    upload->digest = pd_db_next_text(&rows);
    upload->size = (uint64_t)pd_db_next_int(&rows);
    upload->snapshot_id = pd_db_next_text(&rows);
    return 0;
}

int uploads_put(const struct scope *scope, const struct upload *upload, pd_error *err)
{
    return scope_query(scope,
                       PD_SQL("INSERT INTO uploads VALUES ($1, $2, $3, $4, $5) "
                              "ON CONFLICT (tenant_id, key) DO UPDATE "
                              "SET digest = $3, size = $4, snapshot_id = $5, use_time = now()",
                              pd_db_text(scope->tenant_id), pd_db_text(upload->key),
                              pd_db_text(upload->digest), pd_db_int((int64_t)upload->size),
                              pd_db_text(upload->snapshot_id)),
                       NULL, err);
}
