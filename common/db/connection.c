#include "common/db/connection.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/base/text.h"

/* Postgres enforces the timeout itself. One that stays silent this much longer is given up. */
#define SILENCE_MARGIN_MS 5000
#define BINARY 1
#define OVER_QUOTA_SQLSTATE "PD001"

struct awaited {
    pd_list link;
    char *preparing; /* the SQL, if this is its preparation rather than a run of it */
};

static const struct {
    const char *sqlstate; /* or its class */
    pd_code code;
} error_codes[] = {
    {"23505", PD_ALREADY_EXISTS},    {"23503", PD_FAILED_PRECONDITION},
    {"40001", PD_ABORTED},           {"40P01", PD_ABORTED},
    {"57014", PD_DEADLINE_EXCEEDED}, {"57", PD_UNAVAILABLE},
    {"53", PD_UNAVAILABLE},          {"08", PD_UNAVAILABLE},
    {"25006", PD_UNAVAILABLE},       {"25P03", PD_UNAVAILABLE},
};

static pd_code code_of(const char *sqlstate)
{
    if (!sqlstate)
        return PD_UNAVAILABLE;
    for (size_t i = 0; i < PD_COUNT(error_codes); i++)
        if (pd_text_after(sqlstate, error_codes[i].sqlstate))
            return error_codes[i].code;
    return PD_INTERNAL;
}

int pd_db_fail(pd_error *err, const PGresult *result)
{
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (message && pd_text_equal(sqlstate, OVER_QUOTA_SQLSTATE))
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_QUOTA_EXCEEDED, "%s", message);
    return pd_fail(err, code_of(sqlstate), "Postgres: %s",
                   message ? message : "the connection was lost");
}

static void log_notice(void *user, const char *message)
{
    (void)user;
    pd_log_debug("Postgres: %s", message);
}

PGconn *pd_db_dial(const pd_db_settings *settings, pd_error *err)
{
    pd_autofree char *options = pd_format("-c statement_timeout=%" PRId64
                                          " -c idle_in_transaction_session_timeout=%" PRId64,
                                          settings->timeout_ms, settings->timeout_ms);
    /* Later entries win, so the URL may change all but the encoding. */
    const char *keys[] = {"connect_timeout", "options",         "fallback_application_name",
                          "dbname",          "client_encoding", NULL};
    const char *values[] = {"5",           options, program_invocation_short_name,
                            settings->url, "UTF8",  NULL};
    pd_auto(PGconn) PGconn *pg = PQconnectdbParams(keys, values, true);
    if (PQstatus(pg) != CONNECTION_OK) {
        const char *message = PQerrorMessage(pg);
        pd_error_set(err, PD_UNAVAILABLE, "", "Postgres: %.*s", (int)strcspn(message, "\n"),
                     message);
        return NULL;
    }
    PQsetNoticeProcessor(pg, log_notice, NULL);
    return pd_take(pg);
}

pd_db_connection *pd_db_connection_open(const pd_db_settings *settings, pd_error *err)
{
    PGconn *pg = pd_db_dial(settings, err);
    if (!pg)
        return NULL;
    pd_assert(PQenterPipelineMode(pg));
    pd_db_connection *connection = pd_new(pd_db_connection);
    connection->pg = pg;
    connection->timeout_ms = settings->timeout_ms + SILENCE_MARGIN_MS;
    pd_list_init(&connection->link);
    pd_list_init(&connection->awaited);
    return connection;
}

static void awaited_free(struct awaited *awaited)
{
    pd_list_remove(&awaited->link);
    free(awaited->preparing);
    free(awaited);
}

void pd_db_connection_close(pd_db_connection *connection)
{
    PD_LIST_EACH (node, &connection->awaited)
        awaited_free(PD_CONTAINER(node, struct awaited, link));
    pd_map_done(&connection->prepared, free);
    PQfinish(connection->pg);
    free(connection);
}

bool pd_db_connection_usable(const pd_db_connection *connection)
{
    /* All that a server says unasked is that it is going. */
    struct pollfd socket = {.fd = PQsocket(connection->pg), .events = POLLIN};
    return poll(&socket, 1, 0) == 0;
}

static void await(pd_db_connection *connection, bool sent, const char *preparing)
{
    connection->broken |= !sent;
    struct awaited *awaited = pd_new(struct awaited);
    awaited->preparing = preparing ? pd_strdup(preparing) : NULL;
    pd_list_append(&connection->awaited, &awaited->link);
}

static const char *prepare(pd_db_connection *connection, pd_db_statement statement)
{
    char *name = pd_map_get(&connection->prepared, statement.sql);
    if (name)
        return name;
    Oid types[PD_DB_MAX_VALUES];
    for (size_t i = 0; i < statement.count; i++)
        types[i] = statement.values[i].type;
    name = pd_format("s%" PRIu64, connection->names_used++);
    pd_map_put(&connection->prepared, statement.sql, name);
    bool sent = PQsendPrepare(connection->pg, name, statement.sql, (int)statement.count, types);
    await(connection, sent, statement.sql);
    return name;
}

void pd_db_connection_send(pd_db_connection *connection, pd_db_statement statement)
{
    pd_assert(statement.count <= PD_DB_MAX_VALUES);
    const char *values[PD_DB_MAX_VALUES];
    int lengths[PD_DB_MAX_VALUES];
    int formats[PD_DB_MAX_VALUES];
    for (size_t i = 0; i < statement.count; i++) {
        const pd_db_value *value = &statement.values[i];
        const char *data = value->data ? value->data : (const void *)value->fixed;
        values[i] = value->null ? NULL : data;
        lengths[i] = (int)value->length;
        formats[i] = BINARY;
    }
    bool sent = PQsendQueryPrepared(connection->pg, prepare(connection, statement),
                                    (int)statement.count, values, lengths, formats, BINARY);
    await(connection, sent, NULL);
}

/* NULL between two statements' results, and once the connection is broken. */
static PGresult *next_result(pd_db_connection *connection)
{
    while (!connection->broken && PQisBusy(connection->pg)) {
        struct pollfd socket = {.fd = PQsocket(connection->pg), .events = POLLIN};
        int ready = poll(&socket, 1, (int)connection->timeout_ms);
        if (ready >= 0 || errno != EINTR)
            connection->broken = ready <= 0 || !PQconsumeInput(connection->pg);
    }
    return connection->broken ? NULL : PQgetResult(connection->pg);
}

static pd_db_rows copy_rows(const PGresult *result, pd_arena *arena)
{
    int count = PQntuples(result);
    int columns = PQnfields(result);
    pd_db_value *cells = pd_arena_array(arena, (size_t)count, columns * sizeof *cells);
    pd_db_value *cell = cells;
    for (int row = 0; row < count; row++) {
        for (int column = 0; column < columns; column++, cell++) {
            cell->type = PQftype(result, column);
            cell->null = PQgetisnull(result, row, column);
            cell->length = (size_t)PQgetlength(result, row, column);
            if (!cell->null)
                cell->data = pd_arena_copy(arena, PQgetvalue(result, row, column), cell->length);
        }
    }
    return (pd_db_rows){.count = (size_t)count, .next = cells, .end = cell};
}

/* Reads the result that `awaited` stands for, and fills `failure` if it is the batch's first. */
static PGresult *collect(pd_db_connection *connection, const struct awaited *awaited,
                         pd_error *failure)
{
    PGresult *result = next_result(connection);
    PQclear(next_result(connection));
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
        return result;
    if (failure->code == PD_OK)
        pd_db_fail(failure, result);
    if (awaited->preparing)
        free(pd_map_remove(&connection->prepared, awaited->preparing));
    return result;
}

int pd_db_connection_finish(pd_db_connection *connection, pd_arena *arena, pd_db_rows *rows,
                            pd_error *err)
{
    connection->broken |= !PQpipelineSync(connection->pg);
    pd_error failure = {0};
    pd_auto(PGresult) PGresult *last = NULL;
    PD_LIST_EACH (node, &connection->awaited) {
        struct awaited *awaited = PD_CONTAINER(node, struct awaited, link);
        PQclear(last);
        last = collect(connection, awaited, &failure);
        awaited_free(awaited);
    }
    /* A statement outside a transaction is committed, or fails to be, only here. */
    pd_auto(PGresult) PGresult *end = next_result(connection);
    if (PQresultStatus(end) != PGRES_PIPELINE_SYNC) {
        connection->broken = true;
        if (failure.code == PD_OK)
            pd_db_fail(&failure, end);
    }
    connection->conflicted = failure.code == PD_ABORTED;
    if (failure.code != PD_OK)
        return pd_fail_with(err, &failure);
    if (rows)
        *rows = copy_rows(last, arena);
    return 0;
}
