/* One tenant's view of the tables. Every function of this folder that takes one sees only that
 * tenant's rows, and puts its results in the view's arena. */
#pragma once

#include "common/call/caller.h"
#include "common/db/message.h"
#include "common/db/migrate.h"

extern const pd_db_schema tools_schema;

struct tables {
    pd_db *db;
    const char *tenant_id;
    pd_arena *arena;
    pd_db_transaction *change; /* NULL outside tables_change */
};

/* The statement's $1 is the tenant. `rows` may be NULL. */
#define tables_ask(tables, rows, err, sql, ...)                                                    \
    tables_run(tables, PD_SQL(sql, pd_db_text((tables)->tenant_id), __VA_ARGS__), rows, err)
int tables_run(const struct tables *tables, pd_db_statement statement, pd_db_rows *rows,
               pd_error *err);

/* It may run more than once. */
typedef int tables_work(const struct tables *tables, void *user, pd_error *err);

/* Runs `work` in a transaction, with the tenant locked. An erased tenant is PD_NOT_FOUND. */
int tables_change(const struct tables *tables, tables_work *work, void *user, pd_error *err);

/* The revision differs whenever the accepted tools do. The second is for a change of those. */
int tables_revision(const struct tables *tables, int64_t *revision, pd_error *err);
int tables_revise(const struct tables *tables, pd_error *err);

/* For a request with an idempotency key. The first returns 1 after filling `response` with that of
 * an earlier call, or 0. The second is for the change that the request makes. */
int tables_recall(const struct tables *tables, const pd_caller *caller, const void *request,
                  void *response, pd_error *err);
int tables_remember(const struct tables *tables, const pd_caller *caller, const void *request,
                    const void *response, pd_error *err);

/* Removes all of the tenant's rows, for good. */
int tables_erase(const struct tables *tables, pd_error *err);

/* Removes every tenant's rows that have outlived their use. */
int tables_trim(pd_db *db, pd_error *err);
