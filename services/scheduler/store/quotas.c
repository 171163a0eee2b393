#include "services/scheduler/store/quotas.h"

#include "common/base/clock.h"
#include "common/message/message.h"

#define LIMITS "max_sandboxes, max_vcpus, max_memory_mib, max_stored_bytes, max_calls_per_second"
#define SELECT_LIMITS "SELECT " LIMITS " FROM quotas WHERE tenant_id = $1"

static quota_limit *next_limit(pd_db_rows *rows, pd_arena *arena)
{
    bool absent = rows->next->null;
    quota_limit *limit = pd_message_new(arena, &google__protobuf__uint64_value__descriptor);
    limit->value = (uint64_t)pd_db_next_int(rows);
    return absent ? NULL : limit;
}

static Paddock__V1__Quota *query_one(pd_db_transaction *transaction, const char *sql,
                                     const char *tenant_id, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction, PD_SQL(sql, pd_db_text(tenant_id)), arena, &rows, err) < 0)
        return NULL;
    Paddock__V1__Quota *quota = pd_message_new(arena, &paddock__v1__quota__descriptor);
    for (size_t i = 0; rows.count > 0 && i < QUOTA_LIMITS; i++)
        *quota_slot(quota, i) = next_limit(&rows, arena);
    return quota;
}

Paddock__V1__Quota *quotas_find(pd_db_transaction *transaction, const char *tenant_id,
                                pd_arena *arena, pd_error *err)
{
    return query_one(transaction, SELECT_LIMITS, tenant_id, arena, err);
}

Paddock__V1__Quota *quotas_lock(pd_db_transaction *transaction, const char *tenant_id,
                                pd_arena *arena, pd_error *err)
{
    pd_db_queue(transaction, PD_SQL("SELECT FROM open_quota($1)", pd_db_text(tenant_id)));
    return query_one(transaction, SELECT_LIMITS " FOR NO KEY UPDATE", tenant_id, arena, err);
}

void quotas_save(pd_db_transaction *transaction, const char *tenant_id, Paddock__V1__Quota *quota)
{
    /* Revisions follow the clock, so that they still grow after a restore from a backup. */
    static const char sql[] =
        "UPDATE quotas SET (" LIMITS ") = ($3, $4, $5, $6, $7), storage_revision = CASE "
        "  WHEN max_stored_bytes IS DISTINCT FROM $6 THEN greatest(storage_revision + 1, $2) "
        "  ELSE storage_revision END WHERE tenant_id = $1";
    pd_db_value values[2 + QUOTA_LIMITS] = {pd_db_text(tenant_id), pd_db_int(pd_wall_us())};
    for (size_t i = 0; i < QUOTA_LIMITS; i++) {
        const quota_limit *limit = *quota_slot(quota, i);
        values[2 + i] = pd_db_int(limit ? (int64_t)limit->value : 0);
        values[2 + i].null = !limit;
    }
    pd_db_queue(transaction, (pd_db_statement){sql, values, PD_COUNT(values)});
}

Paddock__V1__QuotaUse *quotas_count_use(pd_db_transaction *transaction, const char *tenant_id,
                                        pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction, PD_SQL("SELECT * FROM quota_use($1)", pd_db_text(tenant_id)),
                    arena, &rows, err) < 0)
        return NULL;
    Paddock__V1__QuotaUse *use = pd_message_new(arena, &paddock__v1__quota_use__descriptor);
    use->sandboxes = (uint64_t)pd_db_next_int(&rows);
    use->vcpus = (uint64_t)pd_db_next_int(&rows);
    use->memory_mib = (uint64_t)pd_db_next_int(&rows);
    return use;
}

int quotas_call_rate(pd_db *db, const char *tenant_id, uint64_t *per_second, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT max_calls_per_second FROM quotas WHERE tenant_id = $1",
                         pd_db_text(tenant_id)),
                  &arena, &rows, err) < 0)
        return -1;
    *per_second = rows.count ? (uint64_t)pd_db_next_int(&rows) : 0;
    return 0;
}

int quotas_find_undelivered(pd_db *db, const char *tenant_id, struct delivery *delivery,
                            pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    *delivery = (struct delivery){0};
    if (pd_db_run(db,
                  PD_SQL("SELECT tenant_id, max_stored_bytes, storage_revision FROM quotas "
                         "WHERE delivered_revision < storage_revision "
                         "AND coalesce(tenant_id = $1, true) LIMIT 1",
                         pd_db_text(tenant_id)),
                  arena, &rows, err) < 0)
        return -1;
    if (rows.count > 0) {
        delivery->tenant_id = pd_db_next_text(&rows);
        delivery->stored_bytes = next_limit(&rows, arena);
        delivery->revision = pd_db_next_int(&rows);
    }
    return 0;
}

int quotas_note_delivered(pd_db *db, const struct delivery *delivery, pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL("UPDATE quotas SET delivered_revision = $2 "
                            "WHERE tenant_id = $1 AND delivered_revision < $2",
                            pd_db_text(delivery->tenant_id), pd_db_int(delivery->revision)),
                     NULL, NULL, err);
}
