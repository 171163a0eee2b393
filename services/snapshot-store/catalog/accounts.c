#include "services/snapshot-store/catalog/accounts.h"

#include "common/db/array.h"

int accounts_set_quota(pd_db *db, const char *tenant, const uint64_t *quota, int64_t revision,
                       pd_error *err)
{
    pd_db_value bytes = pd_db_int(quota ? (int64_t)*quota : 0);
    bytes.null = !quota;
    return pd_db_run(db,
                     PD_SQL("INSERT INTO accounts AS own (tenant, quota, quota_revision)"
                            " VALUES ($1, $2, $3) ON CONFLICT (tenant) DO UPDATE"
                            " SET quota = $2, quota_revision = $3, recount_due = true"
                            " WHERE own.quota_revision < $3",
                            pd_db_text(tenant), bytes, pd_db_int(revision)),
                     NULL, NULL, err);
}

int accounts_stored_bytes(pd_db *db, char *const *tenants, size_t count, uint64_t *bytes,
                          pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows = {0};
    if (count > 0 && pd_db_run(db,
                               PD_SQL("SELECT stored_bytes(tenant)"
                                      " FROM unnest($1) WITH ORDINALITY AS asked (tenant, number)"
                                      " ORDER BY number",
                                      pd_db_texts(tenants, count, &arena)),
                               &arena, &rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++)
        bytes[i] = (uint64_t)pd_db_next_int(&rows);
    return 0;
}

int accounts_begin_recount(const struct lease *lease, const char *tenant, struct recount *recount,
                           pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    /* Both numbers are of the same instant, which RETURNING would not be. */
    if (lease_run(lease,
                  PD_SQL("WITH begun AS (UPDATE accounts SET recount_due = false WHERE tenant = $1)"
                         " SELECT (SELECT max(id) FROM packs WHERE tenant = $1),"
                         " (SELECT snapshot_bytes FROM accounts WHERE tenant = $1)",
                         pd_db_text(tenant)),
                  &arena, &rows, err) < 0)
        return -1;
    *recount = (struct recount){pd_db_next_int(&rows)};
    recount->charged_bytes = (uint64_t)pd_db_next_int(&rows);
    return 0;
}

int accounts_end_recount(const struct lease *lease, const char *tenant,
                         const struct recount *recount, pd_error *err)
{
    if (recount->needed_bytes == recount->charged_bytes)
        return 0;
    return lease_run(lease,
                     PD_SQL("INSERT INTO accounts AS own (tenant, snapshot_bytes) VALUES ($1, $2)"
                            " ON CONFLICT (tenant) DO UPDATE"
                            " SET snapshot_bytes = own.snapshot_bytes + $2 - $3",
                            pd_db_text(tenant), pd_db_int((int64_t)recount->needed_bytes),
                            pd_db_int((int64_t)recount->charged_bytes)),
                     NULL, NULL, err);
}

int accounts_take_due(pd_db *db, const char **tenant, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL_PLAIN("UPDATE accounts SET recount_time = now() WHERE tenant = ("
                               " SELECT tenant FROM accounts WHERE recount_due"
                               " AND recount_time < now() - interval '1 minute'"
                               " AND quota IS NOT NULL AND snapshot_bytes > 0"
                               " AND stored_bytes(tenant) > quota / 2"
                               " ORDER BY recount_time LIMIT 1 FOR UPDATE SKIP LOCKED)"
                               " RETURNING tenant"),
                  arena, &rows, err) < 0)
        return -1;
    *tenant = rows.count ? pd_db_next_text(&rows) : NULL;
    return 0;
}
