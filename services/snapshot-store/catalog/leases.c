#include "services/snapshot-store/catalog/leases.h"

#include <stdlib.h>

#include "common/base/buffer.h"
#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"

/* A lease that is overdue is only lost if a collection finds it so. */
#define EXPIRY "now() + interval '10 seconds'"
enum { RENEW_MS = 2000 };

struct leases {
    pd_db *db;
    pd_monitor monitor;
    pd_map held;
    bool stopping;
    pthread_t renewer;
};

/* Waits for the next round. False once the renewer is to stop. */
static bool await_round(struct leases *leases, pd_buffer *ids)
{
    PD_LOCK(&leases->monitor);
    for (int64_t due = pd_monotonic_ms() + RENEW_MS; !leases->stopping && pd_monotonic_ms() < due;)
        pd_monitor_wait_until(&leases->monitor, due);
    pd_buffer_truncate(ids, 0);
    pd_autofree void **held = pd_map_values(&leases->held);
    for (void **each = held; *each; each++)
        pd_buffer_printf(ids, "%s ", ((struct lease *)*each)->id);
    return !leases->stopping;
}

static void *renew(void *user)
{
    struct leases *leases = user;
    pd_autobuffer pd_buffer ids = {0};
    while (await_round(leases, &ids)) {
        pd_error err;
        if (ids.length > 0 && pd_db_run(leases->db,
                                        PD_SQL("UPDATE leases SET expire_time = " EXPIRY
                                               " WHERE id = ANY (string_to_array($1, ' '))",
                                               pd_db_text(pd_buffer_text(&ids))),
                                        NULL, NULL, &err) < 0)
            pd_log_warn("cannot renew the leases of work in progress: %s", err.message);
    }
    return NULL;
}

struct leases *leases_start(pd_db *db)
{
    struct leases *leases = pd_new(struct leases);
    leases->db = db;
    pd_monitor_init(&leases->monitor);
    pd_assert(pthread_create(&leases->renewer, NULL, renew, leases) == 0);
    return leases;
}

void leases_stop(struct leases *leases)
{
    {
        PD_LOCK(&leases->monitor);
        leases->stopping = true;
        pd_monitor_notify(&leases->monitor);
    }
    pthread_join(leases->renewer, NULL);
    pd_monitor_done(&leases->monitor);
    free(leases);
}

/* A crash of Postgres may lose this, which only makes the holder fail. */
static int run_lazily(pd_db_transaction *transaction, void *statement, pd_error *err)
{
    (void)err;
    pd_db_commit_lazily(transaction);
    pd_db_queue(transaction, *(pd_db_statement *)statement);
    return 0;
}

static int take(struct leases *leases, const char *tenant, bool collects, struct lease *lease,
                pd_error *err)
{
    *lease = (struct lease){0};
    pd_random_id(lease->id);
    pd_db_statement insert =
        PD_SQL("INSERT INTO leases VALUES ($1, $2, $3, " EXPIRY ")", pd_db_text(lease->id),
               pd_db_text(tenant), pd_db_bool(collects));
    if (pd_db_transact(leases->db, run_lazily, &insert, err) < 0)
        return -1;
    lease->owner = leases;
    PD_LOCK(&leases->monitor);
    pd_map_put(&leases->held, lease->id, lease);
    return 0;
}

static int end_expired(struct leases *leases, pd_error *err)
{
    return pd_db_run(leases->db, PD_SQL_PLAIN("DELETE FROM leases WHERE expire_time < now()"), NULL,
                     NULL, err);
}

int lease_for_upload(struct leases *leases, const char *tenant, struct lease *lease, pd_error *err)
{
    return take(leases, tenant, false, lease, err);
}

int lease_for_collection(struct leases *leases, struct lease *lease, pd_error *err)
{
    return end_expired(leases, err) < 0 ? -1 : take(leases, "", true, lease, err);
}

#define END_LEASE(lease) PD_SQL("DELETE FROM leases WHERE id = $1", pd_db_text((lease)->id))

void lease_queue_end(const struct lease *lease, pd_db_transaction *transaction)
{
    pd_db_queue(transaction, END_LEASE(lease));
}

void lease_release(struct lease *lease)
{
    struct leases *leases = pd_take(lease->owner);
    if (!leases)
        return;
    /* If this fails, the lease expires. */
    if (!lease->ended)
        pd_db_transact(leases->db, run_lazily, &END_LEASE(lease), NULL);
    PD_LOCK(&leases->monitor);
    pd_map_remove(&leases->held, lease->id);
}

int lease_check(const struct lease *lease, pd_db_transaction *transaction, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(
            transaction,
            PD_SQL("SELECT id FROM leases WHERE id = $1 FOR KEY SHARE", pd_db_text(lease->id)),
            &arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return pd_fail(err, PD_UNAVAILABLE,
                       "the store stalled for so long that it gave this work up; try again");
    return 0;
}

struct guarded {
    const struct lease *lease;
    pd_db_statement statement;
    pd_arena *arena;
    pd_db_rows *rows;
};

static int run_guarded(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct guarded *job = user;
    if (lease_check(job->lease, transaction, err) < 0)
        return -1;
    return pd_db_query(transaction, job->statement, job->arena, job->rows, err);
}

int lease_run(const struct lease *lease, pd_db_statement statement, pd_arena *arena,
              pd_db_rows *rows, pd_error *err)
{
    return pd_db_transact(lease->owner->db, run_guarded,
                          &(struct guarded){lease, statement, arena, rows}, err);
}

const char *leases_of_uploads(struct leases *leases, const char *tenant, const char *among,
                              pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (end_expired(leases, err) < 0 ||
        pd_db_run(leases->db,
                  PD_SQL("SELECT coalesce(string_agg(id, ' '), '') FROM leases"
                         " WHERE NOT collects AND ($1 IS NULL OR tenant = $1)"
                         " AND ($2 IS NULL OR id = ANY (string_to_array($2, ' ')))",
                         pd_db_text(tenant), pd_db_text(among)),
                  arena, &rows, err) < 0)
        return NULL;
    return pd_db_next_text(&rows);
}
