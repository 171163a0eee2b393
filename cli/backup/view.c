#include "cli/backup/view.h"

#include "cli/frame/interrupt.h"
#include "cli/frame/output.h"
#include "common/base/clock.h"
#include "common/base/text.h"

#define LEASE_END "now() + interval '1 minute'"

enum { RENEWAL_MS = 5000, RETRY_MS = 200, MAX_LOCK_ATTEMPTS = 30 };

/* With one table in each database, no deadlock with a service's transaction can come about. */
static const char *const referred_to[DB_COUNT] = {
    [DB_SCHEDULER] = "snapshots",
    [DB_STORE] = "snapshots",
    [DB_BROKER] = "tenant_keys",
};

static int check_owner(db_session *session, pd_error *err)
{
    const database *db = session->db;
    int count = db_run(session, "SELECT WHERE to_regclass('migrations') IS NOT NULL", NULL, err);
    if (count > 0)
        count = db_run(session, "SELECT DISTINCT service FROM migrations", NULL, err);
    if (count < 0)
        return -1;
    if (count != 1 || !pd_text_equal(PQgetvalue(session->rows, 0, 0), db->service))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the database '%s' does not hold the %s's tables and no others; check its "
                       "URL, and give each service a database of its own",
                       PQdb(session->pg), db->name);
    return 0;
}

static int renew(void *user, pd_error *err)
{
    view *seen = user;
    int count = db_run(&seen->leaseholder,
                       "UPDATE leases SET expire_time = " LEASE_END " WHERE id = $1 RETURNING id",
                       seen->lease, err);
    if (count == 0)
        return pd_fail(err, PD_ABORTED,
                       "the backup stalled for so long that the store may have removed packs; try "
                       "again");
    return count < 0 ? -1 : 0;
}

/* Returns whether it got it. */
static int try_lease(view *seen, pd_error *err)
{
    db_session *store = &seen->leaseholder;
    if (db_run(store, "DELETE FROM leases WHERE collects AND expire_time < now()", NULL, err) < 0)
        return -1;
    return db_run(store,
                  "INSERT INTO leases (id, tenant, collects, expire_time) "
                  "VALUES ($1, '', true, " LEASE_END ") ON CONFLICT DO NOTHING RETURNING id",
                  seen->lease, err);
}

static int hold_off_collections(view *seen, const installation *place, pd_error *err)
{
    pd_random_id(seen->lease);
    if (db_open(&seen->leaseholder, &place->databases[DB_STORE], err) < 0)
        return -1;
    int held = try_lease(seen, err);
    if (held == 0)
        cli_progress("Waiting for a garbage collection, or another backup, to end");
    while (held == 0) {
        pd_sleep_ms(RETRY_MS);
        held = cli_check_interrupt(err) < 0 ? -1 : try_lease(seen, err);
    }
    if (held < 0)
        return -1;
    seen->renewals = pd_ticker_start("renewal of the backup's lease", RENEWAL_MS, renew, seen);
    return 0;
}

typedef struct locks {
    db_session sessions[DB_COUNT];
} locks;

static void locks_release(locks *held)
{
    for (size_t i = 0; i < DB_COUNT; i++)
        db_close(&held->sessions[i]);
}

/* Writers queue behind a lock that waits, so it does not wait long. */
static int locks_take(locks *held, const installation *place, pd_error *err)
{
    for (size_t i = 0; i < DB_COUNT; i++)
        if (referred_to[i] && db_open(&held->sessions[i], &place->databases[i], err) < 0)
            return -1;
    for (size_t i = 0; i < DB_COUNT; i++) {
        if (!referred_to[i])
            continue;
        /* The second limit frees the services if this program is stopped. */
        pd_autofree char *sql = pd_format("SET lock_timeout = '1s';"
                                          "SET idle_in_transaction_session_timeout = '10s';"
                                          "BEGIN; LOCK TABLE %s IN SHARE MODE",
                                          referred_to[i]);
        if (db_run(&held->sessions[i], sql, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static int take_snapshots(view *seen, const installation *place, pd_error *err)
{
    pd_cleanup(locks_release) locks held = {0};
    if (locks_take(&held, place, err) < 0)
        return -1;
    seen->time = time(NULL);
    for (size_t i = 0; i < DB_COUNT; i++) {
        db_session *session = &seen->sessions[i];
        if (db_run(session,
                   "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT pg_export_snapshot()",
                   NULL, err) < 0)
            return -1;
        seen->snapshots[i] = pd_arena_strdup(place->arena, PQgetvalue(session->rows, 0, 0));
    }
    /* This fails if a lock did not last. */
    for (size_t i = 0; i < DB_COUNT; i++)
        if (referred_to[i] && db_run(&held.sessions[i], "COMMIT", NULL, err) < 0)
            return -1;
    return 0;
}

int view_open(view *seen, const installation *place, pd_error *err)
{
    for (size_t i = 0; i < DB_COUNT; i++)
        if (db_open(&seen->sessions[i], &place->databases[i], err) < 0 ||
            check_owner(&seen->sessions[i], err) < 0)
            return -1;
    if (hold_off_collections(seen, place, err) < 0)
        return -1;
    for (int attempt = 1; take_snapshots(seen, place, err) < 0; attempt++) {
        if (err->code != PD_ABORTED || attempt == MAX_LOCK_ATTEMPTS || cli_check_interrupt(err) < 0)
            return -1;
        pd_sleep_ms(RETRY_MS);
    }
    return 0;
}

int view_confirm(view *seen, pd_error *err)
{
    pd_ticker_stop(pd_take(seen->renewals));
    return renew(seen, err);
}

void view_close(view *seen)
{
    pd_ticker_stop(pd_take(seen->renewals));
    /* If this fails, the lease expires. */
    if (seen->leaseholder.pg)
        db_run(&seen->leaseholder, "DELETE FROM leases WHERE id = $1", seen->lease, NULL);
    db_close(&seen->leaseholder);
    for (size_t i = 0; i < DB_COUNT; i++)
        db_close(&seen->sessions[i]);
}
