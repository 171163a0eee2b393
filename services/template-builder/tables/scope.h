/* One tenant's view of the tables. Every function of this folder that takes a scope sees only that
 * tenant's rows, and puts its results in the scope's arena. */
#pragma once

#include "common/db/message.h"
#include "common/db/migrate.h"
#include "common/message/message.h"

extern const pd_db_schema builder_schema;

struct scope {
    pd_db *db;
    const char *tenant_id;
    pd_arena *arena;
    pd_db_transaction *transaction; /* NULL: each statement commits by itself */
};

/* `rows` may be NULL. */
int scope_query(const struct scope *scope, pd_db_statement statement, pd_db_rows *rows,
                pd_error *err);

/* For a statement that gives one number. */
int scope_count(const struct scope *scope, pd_db_statement statement, int64_t *count,
                pd_error *err);

/* It may run more than once. */
typedef int scope_work(const struct scope *scope, void *user, pd_error *err);

/* Runs `work` in a transaction, with the tenant locked. An erased tenant is PD_NOT_FOUND. */
int scope_change(const struct scope *scope, scope_work *work, void *user, pd_error *err);

/* Removes all of the tenant's rows, for good. */
int scope_erase(const struct scope *scope, pd_error *err);
