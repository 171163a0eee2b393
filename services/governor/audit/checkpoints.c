#include "services/governor/audit/checkpoints.h"

#include <inttypes.h>

#include "common/base/log.h"

char *checkpoint_sign(const pd_audit_keys *keys, const char *tenant_id, pd_audit_mark end,
                      int64_t now_us, pd_arena *arena, pd_error *err)
{
    const pd_audit_statement statement = {PD_AUDIT_CHECKPOINT, tenant_id,
                                          pd_audit_time(now_us, arena), .end = end};
    return pd_audit_sign(keys, &statement, arena, err);
}

static int add_one(pd_db *db, const pd_audit_keys *keys, const char *tenant_id, pd_audit_mark end,
                   int64_t now_us, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *token = checkpoint_sign(keys, tenant_id, end, now_us, &arena, err);
    pd_db_value tenant = pd_db_text(tenant_id), position = pd_db_int(end.position);
    pd_db_rows added;
    if (!token || pd_db_run(db,
                            PD_SQL("UPDATE audit_records SET statement = $3 WHERE tenant_id = $1"
                                   " AND position = $2 AND statement IS NULL RETURNING true",
                                   tenant, position, pd_db_text(token)),
                            &arena, &added, err) < 0)
        return -1;
    /* Whoever can rewrite the database cannot reach this copy. */
    if (added.count)
        pd_log_info("the audit log of tenant %s has %" PRId64 " records and the hash %s", tenant_id,
                    end.position, end.hash.text);
    return pd_db_run(db,
                     PD_SQL("UPDATE audit_tenants SET checkpoint_position = $2"
                            " WHERE tenant_id = $1 AND checkpoint_position < $2",
                            tenant, position),
                     NULL, NULL, err);
}

int checkpoints_add(pd_db *db, const pd_audit_keys *keys, int64_t now_us, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows due;
    if (pd_db_run(db,
                  PD_SQL_PLAIN("SELECT tenant_id, last_position, last_hash FROM audit_tenants"
                               " WHERE checkpoint_position < last_position AND NOT erased"),
                  &arena, &due, err) < 0)
        return -1;
    for (size_t i = 0; i < due.count; i++) {
        const char *tenant_id = pd_db_next_text(&due);
        pd_audit_mark end = {.position = pd_db_next_int(&due)};
        end.hash = pd_audit_hash_of_text(pd_db_next_text(&due));
        if (add_one(db, keys, tenant_id, end, now_us, err) < 0)
            return -1;
    }
    return 0;
}
