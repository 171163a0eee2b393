/* Talking to one of an installation's databases, itself and through Postgres's programs. Unlike the
 * services' pools, a session here is one connection, whose transaction may last for hours. */
#pragma once

#include <libpq-fe.h>

#include "cli/backup/installation.h"

typedef struct db_session {
    const database *db;
    PGconn *pg;
    PGresult *rows; /* of the last statement */
} db_session;

int db_open(db_session *session, const database *db, pd_error *err);
/* Rolls back what is open. Harmless on a zeroed one. */
void db_close(db_session *session);

/* With a `value` for $1, `sql` is one statement; with NULL it may be several. Returns the number of
 * rows, or -1. A lock that was not to be had is PD_ABORTED. */
int db_run(db_session *session, const char *sql, const char *value, pd_error *err);

/* Writes the database to `file`, as the exported `snapshot` sees it. */
int db_dump(const db_session *session, const installation *place, const char *snapshot, int file,
            pd_error *err);
/* Loads such a dump, wholly or not at all. */
int db_load(const db_session *session, const installation *place, int file, pd_error *err);
