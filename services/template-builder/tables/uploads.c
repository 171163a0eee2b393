#include "services/template-builder/tables/uploads.h"

#include <string.h>

#include "common/base/random.h"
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

int uploads_find_secret(const struct scope *scope, struct upload_secret *secret, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope,
                    PD_SQL("SELECT upload_secret FROM builder_tenants WHERE id = $1",
                           pd_db_text(scope->tenant_id)),
                    &rows, err) < 0)
        return -1;
    size_t length;
    const void *bytes = rows.count ? pd_db_next_bytes(&rows, &length) : NULL;
    if (!bytes || length != sizeof *secret)
        return 0;
    memcpy(secret, bytes, length);
    return 1;
}

static int make_secret(const struct scope *scope, void *secret, pd_error *err)
{
    int found = uploads_find_secret(scope, secret, err);
    if (found != 0)
        return found < 0 ? -1 : 0;
    pd_random_bytes(secret, sizeof(struct upload_secret));
    return scope_query(scope,
                       PD_SQL("UPDATE builder_tenants SET upload_secret = $2 WHERE id = $1",
                              pd_db_text(scope->tenant_id),
                              pd_db_bytes(secret, sizeof(struct upload_secret))),
                       NULL, err);
}

int uploads_ensure_secret(const struct scope *scope, struct upload_secret *secret, pd_error *err)
{
    int found = uploads_find_secret(scope, secret, err);
    if (found != 0)
        return found < 0 ? -1 : 0;
    return scope_change(scope, make_secret, secret, err);
}
