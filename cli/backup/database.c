#include "cli/backup/database.h"

#include <string.h>

#include "common/base/text.h"

#define LOCK_NOT_AVAILABLE "55P03"

static int fail_session(const db_session *session, pd_code code, pd_error *err)
{
    const char *message = PQerrorMessage(session->pg);
    return pd_fail(err, code, "the %s's database: %.*s", session->db->name,
                   (int)strcspn(message, "\n"), message);
}

static PGconn *dial(const database *db)
{
    const char *keys[] = {"connect_timeout", "fallback_application_name", "dbname", NULL};
    const char *values[] = {"15", "paddock-backup", db->url, NULL};
    ACT_AS(db->user);
    return PQconnectdbParams(keys, values, true);
}

int db_open(db_session *session, const database *db, pd_error *err)
{
    /* libpq's own message would quote the URL, with any password in it. */
    PQconninfoOption *parsed = PQconninfoParse(db->url, NULL);
    if (!parsed)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "databases.%s is malformed; write it like postgresql://user@host/name",
                       db->name);
    PQconninfoFree(parsed);
    *session = (db_session){db, dial(db)};
    if (PQstatus(session->pg) != CONNECTION_OK)
        return fail_session(session, PD_UNAVAILABLE, err);
    return db_run(session, "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0",
                  NULL, err);
}

void db_close(db_session *session)
{
    PQclear(session->rows);
    PQfinish(session->pg);
    *session = (db_session){0};
}

int db_run(db_session *session, const char *sql, const char *value, pd_error *err)
{
    PQclear(session->rows);
    session->rows = value ? PQexecParams(session->pg, sql, 1, NULL, &value, NULL, NULL, 0)
                          : PQexec(session->pg, sql);
    ExecStatusType status = PQresultStatus(session->rows);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
        return PQntuples(session->rows);
    const char *state = PQresultErrorField(session->rows, PG_DIAG_SQLSTATE);
    return fail_session(session,
                        pd_text_equal(state, LOCK_NOT_AVAILABLE) ? PD_ABORTED : PD_INTERNAL, err);
}

/* The session's own settings, without the password: anyone can read a program's arguments. */
static const char *address_option(PGconn *pg, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    PQconninfoOption *options = PQconninfo(pg);
    pd_assert(options);
    for (const PQconninfoOption *option = options; option->keyword; option++) {
        if (pd_text_empty(option->val) || pd_text_equal(option->dispchar, "*"))
            continue;
        pd_buffer_printf(&text, "%s='", option->keyword);
        for (const char *c = option->val; *c; c++)
            pd_buffer_printf(&text, *c == '\'' || *c == '\\' ? "\\%c" : "%c", *c);
        pd_buffer_append_text(&text, "' ");
    }
    PQconninfoFree(options);
    return pd_arena_format(arena, "--dbname=%s", pd_buffer_text(&text));
}

static int run_program(const db_session *session, const installation *place, const char *name,
                       const char *const *options, int in, int out, pd_error *err)
{
    pd_autofree char *path = place->postgres_programs
                                 ? pd_format("%s/%s", place->postgres_programs, name)
                                 : find_program(name);
    if (!path)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s is missing; install the package 'postgresql-client'", name);
    const char *argv[] = {path,
                          "--no-password",
                          "--no-owner",
                          "--no-privileges",
                          "--no-comments",
                          "--no-tablespaces",
                          address_option(session->pg, place->arena),
                          NULL};
    const launch how = {join_words(place->arena, argv, options), session->db->user,
                        pd_arena_format(place->arena, "PGPASSWORD=%s", PQpass(session->pg))};
    if (process_run_between(&how, in, out, err) < 0)
        return pd_wrap(err, "the %s's database", session->db->name);
    return 0;
}

int db_dump(const db_session *session, const installation *place, const char *snapshot, int file,
            pd_error *err)
{
    /* The store's leases are those of work under way, and the backup's own. */
    bool has_leases = session->db == &place->databases[DB_STORE];
    const char *options[] = {"--format=custom", "--snapshot", snapshot,
                             has_leases ? "--exclude-table-data=leases" : NULL, NULL};
    return run_program(session, place, "pg_dump", options, -1, file, err);
}

int db_load(const db_session *session, const installation *place, int file, pd_error *err)
{
    const char *options[] = {"--single-transaction", NULL};
    return run_program(session, place, "pg_restore", options, file, -1, err);
}
