#include "common/db/db.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/random.h"
#include "common/db/connection.h"

#define MAX_ATTEMPTS 8
#define REDIAL_MS 100

struct pd_db {
    pd_db_settings settings;
    sem_t vacancies;
    pd_monitor monitor;
    pd_list idle;
};

struct pd_db_transaction {
    pd_db_connection *connection;
    bool failed;
};

pd_db *pd_db_new(const pd_db_settings *settings, pd_error *err)
{
    /* libpq's own message would quote the URL, with any password in it. */
    PQconninfoOption *parsed = PQconninfoParse(settings->url, NULL);
    if (!parsed) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "",
                     "the database URL is malformed; write it like postgresql://user@host/name");
        return NULL;
    }
    PQconninfoFree(parsed);

    pd_db *db = pd_new(pd_db);
    db->settings = *settings;
    db->settings.url = pd_strdup(settings->url);
    sem_init(&db->vacancies, 0, settings->max_connections);
    pd_monitor_init(&db->monitor);
    pd_list_init(&db->idle);
    return db;
}

const pd_db_settings *pd_db_get_settings(const pd_db *db)
{
    return &db->settings;
}

/* The one used last, because it has the most statements prepared. */
static pd_db_connection *take_idle(pd_db *db)
{
    PD_LOCK(&db->monitor);
    pd_list *node = db->idle.prev;
    pd_list_remove(node);
    return node == &db->idle ? NULL : PD_CONTAINER(node, pd_db_connection, link);
}

void pd_db_free(pd_db *db)
{
    if (!db)
        return;
    for (pd_db_connection *connection; (connection = take_idle(db));)
        pd_db_connection_close(connection);
    pd_monitor_done(&db->monitor);
    sem_destroy(&db->vacancies);
    free((char *)db->settings.url);
    free(db);
}

static pd_db_connection *reuse_or_open(pd_db *db, int64_t deadline_ms, pd_error *err)
{
    pd_db_connection *connection;
    while ((connection = take_idle(db))) {
        if (pd_db_connection_usable(connection))
            return connection;
        pd_db_connection_close(connection);
    }
    while (!(connection = pd_db_connection_open(&db->settings, err)) &&
           pd_monotonic_ms() + REDIAL_MS < deadline_ms)
        pd_sleep_ms(REDIAL_MS);
    return connection;
}

static pd_db_connection *acquire(pd_db *db, pd_error *err)
{
    int64_t deadline_ms = pd_monotonic_ms() + db->settings.wait_ms;
    struct timespec deadline = pd_timespec_from_ms(deadline_ms);
    while (sem_clockwait(&db->vacancies, CLOCK_MONOTONIC, &deadline) < 0) {
        if (errno != EINTR) {
            pd_error_set(err, PD_UNAVAILABLE, "", "Postgres: every connection is busy; try again");
            return NULL;
        }
    }
    pd_db_connection *connection = reuse_or_open(db, deadline_ms, err);
    if (!connection)
        sem_post(&db->vacancies);
    return connection;
}

static void release(pd_db *db, pd_db_connection *connection)
{
    if (connection->broken || PQtransactionStatus(connection->pg) != PQTRANS_IDLE) {
        pd_db_connection_close(connection);
    } else {
        PD_LOCK(&db->monitor);
        pd_list_append(&db->idle, &connection->link);
    }
    sem_post(&db->vacancies);
}

int pd_db_check(void *db, pd_error *err)
{
    pd_db *pool = db;
    bool pooled = sem_trywait(&pool->vacancies) == 0;
    pd_db_connection *connection =
        pooled ? reuse_or_open(pool, 0, err) : pd_db_connection_open(&pool->settings, err);
    if (!connection) {
        if (pooled)
            sem_post(&pool->vacancies);
        return -1;
    }
    pd_db_connection_send(connection, PD_SQL_PLAIN("SELECT 1"));
    int result = pd_db_connection_finish(connection, NULL, NULL, err);
    if (pooled)
        release(pool, connection);
    else
        pd_db_connection_close(connection);
    return result;
}

/* At random, so that two transactions that clashed do not meet again. */
static void back_off(unsigned attempt)
{
    uint8_t chance;
    pd_random_bytes(&chance, sizeof chance);
    pd_sleep_ms(chance % (1U << attempt));
}

int pd_db_run(pd_db *db, pd_db_statement statement, pd_arena *arena, pd_db_rows *rows,
              pd_error *err)
{
    for (unsigned attempt = 1;; attempt++) {
        pd_db_connection *connection = acquire(db, err);
        if (!connection)
            return -1;
        pd_db_connection_send(connection, statement);
        int result = pd_db_connection_finish(connection, arena, rows, err);
        bool repeat = connection->conflicted;
        release(db, connection);
        if (!repeat || attempt == MAX_ATTEMPTS)
            return result;
        back_off(attempt);
    }
}

void pd_db_queue(pd_db_transaction *transaction, pd_db_statement statement)
{
    pd_db_connection_send(transaction->connection, statement);
}

void pd_db_commit_lazily(pd_db_transaction *transaction)
{
    pd_db_queue(transaction, PD_SQL_PLAIN("SET LOCAL synchronous_commit = off"));
}

int pd_db_query(pd_db_transaction *transaction, pd_db_statement statement, pd_arena *arena,
                pd_db_rows *rows, pd_error *err)
{
    /* Postgres would answer the COMMIT of a failed transaction with success, and roll back. */
    pd_assert(!transaction->failed);
    pd_db_queue(transaction, statement);
    transaction->failed = pd_db_connection_finish(transaction->connection, arena, rows, err) < 0;
    return transaction->failed ? -1 : 0;
}

int pd_db_start_over(pd_db_transaction *transaction)
{
    transaction->connection->conflicted = true;
    return -1;
}

/* Sets `repeat` if the transaction is known not to have happened, and may well succeed again. */
static int transact_once(pd_db_connection *connection, pd_db_work *work, void *user, bool *repeat,
                         pd_error *err)
{
    pd_db_transaction transaction = {.connection = connection};
    connection->conflicted = false;
    pd_db_queue(&transaction, PD_SQL_PLAIN("BEGIN ISOLATION LEVEL READ COMMITTED"));
    bool worked = work(&transaction, user, err) == 0;
    if (worked && pd_db_query(&transaction, PD_SQL_PLAIN("COMMIT"), NULL, NULL, err) == 0)
        return 0;
    *repeat = connection->conflicted || (connection->broken && !worked);
    pd_db_queue(&transaction, PD_SQL_PLAIN("ROLLBACK"));
    pd_db_connection_finish(connection, NULL, NULL, NULL);
    return -1;
}

int pd_db_transact(pd_db *db, pd_db_work *work, void *user, pd_error *err)
{
    for (unsigned attempt = 1;; attempt++) {
        pd_db_connection *connection = acquire(db, err);
        if (!connection)
            return -1;
        pd_error failure;
        bool repeat = false;
        int result = transact_once(connection, work, user, &repeat, &failure);
        release(db, connection);
        if (result == 0)
            return 0;
        if (!repeat || attempt == MAX_ATTEMPTS)
            return pd_fail_with(err, &failure);
        back_off(attempt);
    }
}
