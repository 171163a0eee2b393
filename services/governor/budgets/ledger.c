#include "services/governor/budgets/ledger.h"

#include "common/db/array.h"

#define AMOUNTS "requests, sent_bytes, received_bytes, secret_uses"

struct change {
    const char *tenant_id;
    const char *tree_id;
    ledger_entry *entry;
    void *user;
};

static pd_amounts amounts_in(pd_db_rows *rows)
{
    pd_amounts amounts = {0};
    PD_EACH_COST (cost)
        amounts.of[cost] = rows->count ? (uint64_t)pd_db_next_int(rows) : 0;
    return amounts;
}

static int apply(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct change *change = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO spending (tree_id, tenant_id) SELECT $1, $2 WHERE NOT EXISTS "
                       "(SELECT FROM egress_tenants WHERE tenant_id = $2 AND erased) "
                       "ON CONFLICT DO NOTHING",
                       pd_db_text(change->tree_id), pd_db_text(change->tenant_id)));
    if (pd_db_query(transaction,
                    PD_SQL("SELECT " AMOUNTS " FROM spending WHERE tree_id = $1 FOR UPDATE",
                           pd_db_text(change->tree_id)),
                    &arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return pd_fail(err, PD_FAILED_PRECONDITION, "the tenant has been deleted");
    pd_amounts spent = amounts_in(&rows);
    if (change->entry(&spent, change->user, err) < 0)
        return -1;
    pd_db_queue(transaction,
                PD_SQL("UPDATE spending SET (" AMOUNTS ") = ($2, $3, $4, $5) WHERE tree_id = $1",
                       pd_db_text(change->tree_id), pd_db_int((int64_t)spent.of[PD_COST_REQUESTS]),
                       pd_db_int((int64_t)spent.of[PD_COST_SENT_BYTES]),
                       pd_db_int((int64_t)spent.of[PD_COST_RECEIVED_BYTES]),
                       pd_db_int((int64_t)spent.of[PD_COST_SECRET_USES])));
    return 0;
}

int ledger_change(pd_db *db, const char *tenant_id, const char *tree_id, ledger_entry *entry,
                  void *user, pd_error *err)
{
    return pd_db_transact(db, apply, &(struct change){tenant_id, tree_id, entry, user}, err);
}

int ledger_read(pd_db *db, const char *tree_id, pd_amounts *spent, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(
            db, PD_SQL("SELECT " AMOUNTS " FROM spending WHERE tree_id = $1", pd_db_text(tree_id)),
            &arena, &rows, err) < 0)
        return -1;
    *spent = amounts_in(&rows);
    return 0;
}

int ledger_erase_trees(pd_db *db, char *const *tree_ids, size_t count, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    if (count == 0)
        return 0;
    return pd_db_run(db,
                     PD_SQL("DELETE FROM spending WHERE tree_id = ANY ($1)",
                            pd_db_texts(tree_ids, count, &arena)),
                     NULL, NULL, err);
}

int ledger_erase_tenant(pd_db *db, const char *tenant_id, pd_error *err)
{
    return pd_db_run(db, PD_SQL("DELETE FROM spending WHERE tenant_id = $1", pd_db_text(tenant_id)),
                     NULL, NULL, err);
}
