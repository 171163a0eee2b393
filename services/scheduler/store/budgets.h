/* The table of budgets: one row for each tree that has ever had one. Postgres counts compute time.
 */
#pragma once

#include "common/db/db.h"
#include "paddock/v1/budgets.pb-c.h"

struct tree_budget {
    Paddock__V1__Budget *limits; /* NULL if the tree has never had any */
    int64_t compute_us;          /* since it first had a limit on that */
};

int budgets_find(pd_db_transaction *transaction, const char *tree_id, struct tree_budget *found,
                 pd_arena *arena, pd_error *err);

/* The tree's limits, or NULL on failure. It makes the row if there is none. */
Paddock__V1__Budget *budgets_lock(pd_db_transaction *transaction, const char *tenant_id,
                                  const char *tree_id, pd_arena *arena, pd_error *err);

/* Queued. */
void budgets_save(pd_db_transaction *transaction, const char *tenant_id, const char *tree_id,
                  const Paddock__V1__Budget *limits);

/* The ids of some running sandboxes without an operation whose trees are out of compute time. */
int budgets_find_overdrawn(pd_db *db, pd_db_rows *ids, pd_arena *arena, pd_error *err);

/* Some trees that have a budget and no sandbox, and so can never have one again. */
int budgets_find_bare(pd_db *db, char ***tree_ids, size_t *count, pd_arena *arena, pd_error *err);
/* `count` is at least 1. */
int budgets_remove(pd_db *db, char *const *tree_ids, size_t count, pd_error *err);
