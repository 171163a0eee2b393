#include "services/template-builder/tables/scope.h"

int scope_query(const struct scope *scope, pd_db_statement statement, pd_db_rows *rows,
                pd_error *err)
{
    pd_arena *arena = rows ? scope->arena : NULL;
    return scope->transaction ? pd_db_query(scope->transaction, statement, arena, rows, err)
                              : pd_db_run(scope->db, statement, arena, rows, err);
}

int scope_count(const struct scope *scope, pd_db_statement statement, int64_t *count, pd_error *err)
{
    pd_db_rows rows;
    if (scope_query(scope, statement, &rows, err) < 0)
        return -1;
    *count = pd_db_next_int(&rows);
    return 0;
}

struct change {
    struct scope scope;
    scope_work *work;
    void *user;
};

static int attempt_change(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct change *change = user;
    change->scope.transaction = transaction;
    pd_db_rows rows;
    if (scope_query(&change->scope,
                    PD_SQL("INSERT INTO builder_tenants VALUES ($1) ON CONFLICT (id) "
                           "DO UPDATE SET erased = builder_tenants.erased RETURNING erased",
                           pd_db_text(change->scope.tenant_id)),
                    &rows, err) < 0)
        return -1;
    if (pd_db_next_bool(&rows))
        return pd_fail(err, PD_NOT_FOUND, "the tenant has been deleted");
    return change->work(&change->scope, change->user, err);
}

int scope_change(const struct scope *scope, scope_work *work, void *user, pd_error *err)
{
    return pd_db_transact(scope->db, attempt_change, &(struct change){*scope, work, user}, err);
}

static int attempt_erasure(pd_db_transaction *transaction, void *tenant_id, pd_error *err)
{
    (void)err;
    static const char *const statements[] = {
        "DELETE FROM builder_jobs WHERE tenant_id = $1",
        "DELETE FROM builder_calls WHERE tenant_id = $1",
        "DELETE FROM templates WHERE tenant_id = $1",
        "DELETE FROM builds WHERE tenant_id = $1",
        "DELETE FROM uploads WHERE tenant_id = $1",
        "DELETE FROM cached_steps WHERE tenant_id = $1",
        "DELETE FROM conversions WHERE tenant_id = $1",
        "DELETE FROM image_names WHERE tenant_id = $1",
        "DELETE FROM memories WHERE tenant_id = $1",
        "DELETE FROM held_snapshots WHERE tenant_id = $1",
    };
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO builder_tenants VALUES ($1, true) "
                       "ON CONFLICT (id) DO UPDATE SET erased = true, upload_secret = NULL",
                       pd_db_text(tenant_id)));
    for (size_t i = 0; i < PD_COUNT(statements); i++)
        pd_db_queue(transaction, PD_SQL(statements[i], pd_db_text(tenant_id)));
    return 0;
}

int scope_erase(const struct scope *scope, pd_error *err)
{
    return pd_db_transact(scope->db, attempt_erasure, (void *)scope->tenant_id, err);
}
