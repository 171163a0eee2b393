#include "common/db/migrate.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/db/connection.h"

enum { STARTUP_WAIT_MS = 60000, STARTUP_RETRY_MS = 200 };

/* All services take one lock, because they share the table of versions. */
static const char begin[] = "BEGIN ISOLATION LEVEL READ COMMITTED;"
                            "SET LOCAL statement_timeout = 0;"
                            "SELECT pg_advisory_xact_lock(hashtext('paddock migrations'));"
                            "CREATE TABLE IF NOT EXISTS migrations ("
                            "  service text, version integer,"
                            "  apply_time timestamptz NOT NULL DEFAULT now(),"
                            "  PRIMARY KEY (service, version))";

static int check(const PGresult *result, pd_error *err)
{
    ExecStatusType status = PQresultStatus(result);
    return status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK ? 0 : pd_db_fail(err, result);
}

static int run_script(PGconn *pg, const char *script, pd_error *err)
{
    pd_auto(PGresult) PGresult *result = PQexec(pg, script);
    return check(result, err);
}

static int read_version(PGconn *pg, const char *service, uint64_t *version, pd_error *err)
{
    pd_auto(PGresult) PGresult *result =
        PQexecParams(pg, "SELECT coalesce(max(version), 0) FROM migrations WHERE service = $1", 1,
                     NULL, &service, NULL, NULL, 0);
    if (check(result, err) < 0)
        return -1;
    return pd_parse_unsigned(PQgetvalue(result, 0, 0), INT32_MAX, version, err);
}

static int apply(PGconn *pg, const pd_db_schema *schema, size_t version, pd_error *err)
{
    pd_log_info("applying migration %zu of the %s's tables", version, schema->service);
    if (run_script(pg, schema->migrations[version - 1], err) < 0)
        return pd_wrap(err, "migration %zu", version);
    pd_autofree char *number = pd_format("%zu", version);
    pd_auto(PGresult) PGresult *result =
        PQexecParams(pg, "INSERT INTO migrations (service, version) VALUES ($1, $2)", 2, NULL,
                     (const char *[]){schema->service, number}, NULL, NULL, 0);
    return check(result, err);
}

int pd_db_migrate(pd_db *db, const pd_db_schema *schema, pd_error *err)
{
    /* Closing the connection rolls back whatever has not been committed. */
    pd_auto(PGconn) PGconn *pg = pd_db_dial(pd_db_get_settings(db), err);
    uint64_t version;
    if (!pg || run_script(pg, begin, err) < 0 ||
        read_version(pg, schema->service, &version, err) < 0)
        return -1;
    if (version > schema->count)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the %s's tables are at version %zu, but this program knows only up to "
                       "%zu; run the newer release, or restore the database from a backup",
                       schema->service, (size_t)version, schema->count);
    while (version < schema->count)
        if (apply(pg, schema, ++version, err) < 0)
            return -1;
    return run_script(pg, "COMMIT", err);
}

int pd_db_migrate_once_up(pd_db *db, const pd_db_schema *schema, pd_error *err)
{
    int64_t deadline_ms = pd_monotonic_ms() + STARTUP_WAIT_MS;
    pd_error cause;
    for (bool first = true; pd_db_migrate(db, schema, &cause) < 0; first = false) {
        if (cause.code != PD_UNAVAILABLE || pd_monotonic_ms() >= deadline_ms)
            return pd_fail(err, cause.code, "cannot use the database at database.url: %s",
                           cause.message);
        if (first)
            pd_log_warn("waiting for the database: %s", cause.message);
        pd_sleep_ms(STARTUP_RETRY_MS);
    }
    return 0;
}
