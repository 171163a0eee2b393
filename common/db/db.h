/* A pool of Postgres connections, for any number of threads. Calls block.
 *
 * Connections are made on demand. While Postgres is down, a call waits `wait_ms` for it to return
 * and then fails with PD_UNAVAILABLE. A broken unique constraint is PD_ALREADY_EXISTS, a broken
 * foreign key PD_FAILED_PRECONDITION, and a statement that ran out of time PD_DEADLINE_EXCEEDED.
 * SQL that raises the code PD001 gives its own message, with the reason QUOTA_EXCEEDED. */
#pragma once

#include "common/base/arena.h"
#include "common/db/value.h"

typedef struct pd_db pd_db;
typedef struct pd_db_transaction pd_db_transaction;

typedef struct pd_db_settings {
    const char *url; /* any connection string of libpq's */
    unsigned max_connections;
    int64_t wait_ms; /* for a connection */
    /* For one statement, and for a pause inside a transaction. */
    int64_t timeout_ms;
} pd_db_settings;

/* Fails only for a malformed URL. */
pd_db *pd_db_new(const pd_db_settings *settings, pd_error *err);
void pd_db_free(pd_db *db);
PD_DEFINE_CLEANUP(pd_db, pd_db_free)

/* For a pd_dependency: whether Postgres answers now, however busy the pool `db` is. */
int pd_db_check(void *db, pd_error *err);

/* Runs one statement as a transaction of its own, in one round trip. `arena` and `rows` may be NULL
 * if the result does not matter, here and below. */
int pd_db_run(pd_db *db, pd_db_statement statement, pd_arena *arena, pd_db_rows *rows,
              pd_error *err);

/* `err` is never NULL. */
typedef int pd_db_work(pd_db_transaction *transaction, void *user, pd_error *err);

/* Runs `work` in a READ COMMITTED transaction: commits if it succeeds, and rolls back if it fails.
 * After a deadlock, a serialization failure or a connection lost before the commit, `work` runs
 * again, so it must bear that. If the connection is lost during the commit, the outcome is unknown
 * and the error is PD_UNAVAILABLE. */
int pd_db_transact(pd_db *db, pd_db_work *work, void *user, pd_error *err);

/* After a failure the transaction is over: return from `work`. */
int pd_db_query(pd_db_transaction *transaction, pd_db_statement statement, pd_arena *arena,
                pd_db_rows *rows, pd_error *err);

/* For `work` to return when what it relied on has changed: it runs again as after a deadlock, and
 * its error is reported only if it is out of attempts. Returns -1. */
int pd_db_start_over(pd_db_transaction *transaction);

/* Saves a round trip: the statement travels with the next query or the commit, which also reports
 * its failure. Its values are copied. */
void pd_db_queue(pd_db_transaction *transaction, pd_db_statement statement);

/* The commit will not wait for the disk. If Postgres crashes within moments the transaction may be
 * lost, whole, unless a later one has committed in the usual way. */
void pd_db_commit_lazily(pd_db_transaction *transaction);
