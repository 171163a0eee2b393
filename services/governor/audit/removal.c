#include "services/governor/audit/removal.h"

#include <inttypes.h>

#include "common/message/time.h"
#include "services/governor/steps.h"

enum { STEP = 5000 };

struct purging {
    const char *tenant_id;
    pd_audit_event *event;
    int64_t above, below; /* the positions that are left to look at */
};

static int announce(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct purging *work = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (audit_append(transaction, work->tenant_id, &work->event, 1,
                     pd_timestamp_us(work->event->time), err) < 0 ||
        pd_db_query(transaction,
                    PD_SQL("SELECT last_position FROM audit_tenants WHERE tenant_id = $1",
                           pd_db_text(work->tenant_id)),
                    &arena, &rows, err) < 0)
        return -1;
    work->below = pd_db_next_int(&rows);
    return 0;
}

/* Leaves `above` at 0 once nothing is left. */
static int purge_some(pd_db *db, struct purging *work, uint64_t *purged_count, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(
            db,
            PD_SQL("WITH next AS (SELECT position FROM audit_records WHERE tenant_id = $1"
                   " AND sandbox_id = $2 AND position > $3 AND position < $4"
                   " ORDER BY position LIMIT $5),"
                   " purged AS (UPDATE audit_records SET (salt, event, start_time, action,"
                   " outcome, actors, uses_secret) = (NULL, NULL, NULL, NULL, NULL, NULL, NULL)"
                   " WHERE tenant_id = $1 AND position = ANY (ARRAY (TABLE next))"
                   " AND event IS NOT NULL AND kind <> 'log' RETURNING true)"
                   " SELECT (SELECT max(position) FROM next), count(*) FROM purged",
                   pd_db_text(work->tenant_id), pd_db_text(work->event->sandbox_id),
                   pd_db_int(work->above), pd_db_int(work->below), pd_db_int(STEP)),
            &arena, &rows, err) < 0)
        return -1;
    work->above = pd_db_next_int(&rows);
    *purged_count += (uint64_t)pd_db_next_int(&rows);
    return 0;
}

int audit_purge(pd_db *db, const char *tenant_id, pd_audit_event *purge, int64_t position,
                uint64_t *purged_count, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_audit_event event = *purge;
    if (position)
        pd_audit_detail(&event, PD_AUDIT_PURGE_DETAIL,
                        pd_arena_format(&arena, "%" PRId64, position), &arena);
    struct purging work = {tenant_id, &event};
    if (pd_db_transact(db, announce, &work, err) < 0)
        return -1;
    if (position) {
        work.above = position - 1;
        work.below = PD_MIN(work.below, position + 1);
    }
    *purged_count = 0;
    do {
        if (purge_some(db, &work, purged_count, err) < 0)
            return -1;
    } while (work.above);
    return 0;
}

/* Its count is of the rows that it saw, since another may be deleting some of them too. */
static int delete_all(pd_db *db, const char *tenant_id, const atomic_bool *stop, pd_error *err)
{
    return delete_in_steps(
        db,
        PD_SQL("WITH next AS (SELECT position FROM audit_records WHERE tenant_id = $1"
               " ORDER BY position LIMIT $2), gone AS (DELETE FROM audit_records"
               " WHERE tenant_id = $1 AND position <= (SELECT max(position) FROM next))"
               " SELECT count(*) FROM next",
               pd_db_text(tenant_id), pd_db_int(STEP)),
        STEP, stop, err);
}

int audit_erase(pd_db *db, const char *tenant_id, pd_error *err)
{
    if (pd_db_run(db,
                  PD_SQL("WITH deeds AS (DELETE FROM audit_deeds WHERE tenant_id = $1)"
                         " INSERT INTO audit_tenants (tenant_id, erased) VALUES ($1, true)"
                         " ON CONFLICT (tenant_id) DO UPDATE SET erased = true",
                         pd_db_text(tenant_id)),
                  NULL, NULL, err) < 0)
        return -1;
    return delete_all(db, tenant_id, NULL, err);
}

int audit_finish_erasures(pd_db *db, const atomic_bool *stop, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows due;
    if (pd_db_run(
            db,
            PD_SQL_PLAIN("SELECT tenant_id FROM audit_tenants t WHERE erased AND (SELECT"
                         " min(position) FROM audit_records WHERE tenant_id = t.tenant_id) > 0"),
            &arena, &due, err) < 0)
        return -1;
    for (size_t i = 0; i < due.count; i++)
        if (delete_all(db, pd_db_next_text(&due), stop, err) < 0)
            return -1;
    return 0;
}
