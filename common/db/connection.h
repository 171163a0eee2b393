/* One connection, which sends statements in batches. Only this folder uses it. */
#pragma once

#include <libpq-fe.h>

#include "common/base/list.h"
#include "common/base/map.h"
#include "common/db/db.h"

typedef struct pd_db_connection {
    pd_list link; /* for the pool */
    PGconn *pg;
    int64_t timeout_ms;
    pd_map prepared; /* SQL -> the statement's name */
    uint64_t names_used;
    pd_list awaited; /* what the batch's results will answer, in order */
    bool broken;
    bool conflicted; /* the last batch lost to another transaction */
} pd_db_connection;

PD_DEFINE_CLEANUP(PGconn, PQfinish)
PD_DEFINE_CLEANUP(PGresult, PQclear)

/* A plain libpq connection, with the timeouts set. */
PGconn *pd_db_dial(const pd_db_settings *settings, pd_error *err);
/* Fills `err` from a failed result, and returns -1. */
int pd_db_fail(pd_error *err, const PGresult *result);

pd_db_connection *pd_db_connection_open(const pd_db_settings *settings, pd_error *err);
void pd_db_connection_close(pd_db_connection *connection);

/* For an idle connection: false if the server has hung up. */
bool pd_db_connection_usable(const pd_db_connection *connection);

/* Adds a statement to the batch. */
void pd_db_connection_send(pd_db_connection *connection, pd_db_statement statement);

/* Runs the batch. The rows are the last statement's; the error is the first failure's. */
int pd_db_connection_finish(pd_db_connection *connection, pd_arena *arena, pd_db_rows *rows,
                            pd_error *err);

const pd_db_settings *pd_db_get_settings(const pd_db *db);
