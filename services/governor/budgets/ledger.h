/* The table of what trees have spent. */
#pragma once

#include "common/budget/budget.h"
#include "common/db/db.h"

/* Changes `spent`, or fails and so leaves it. It may run more than once. */
typedef int ledger_entry(pd_amounts *spent, void *user, pd_error *err);

/* Runs `entry` while no other does for that tree, and returns once the result is on disk. */
int ledger_change(pd_db *db, const char *tenant_id, const char *tree_id, ledger_entry *entry,
                  void *user, pd_error *err);

/* Zeros for a tree that has drawn nothing. */
int ledger_read(pd_db *db, const char *tree_id, pd_amounts *spent, pd_error *err);

int ledger_erase_trees(pd_db *db, char *const *tree_ids, size_t count, pd_error *err);
int ledger_erase_tenant(pd_db *db, const char *tenant_id, pd_error *err);
