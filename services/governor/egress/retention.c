#include "services/governor/egress/retention.h"

#include "services/governor/egress/table.h"
#include "services/governor/steps.h"

enum { STEP = 5000 };

/* A grant may be new when its batch is first sent, so a batch is remembered for longer. */
#define BATCH_MEMORY_US (2 * EGRESS_GRANT_GRACE_MS * 1000)

/* Entries arrive in the order of their positions, so only the first few need a look. */
static int delete_oldest(pd_db *db, const char *tenant_id, int64_t up_to, int64_t before_us,
                         const atomic_bool *stop, pd_error *err)
{
    return delete_in_steps(
        db,
        PD_SQL("WITH gone AS (DELETE FROM egress_log WHERE tenant_id = $1"
               " AND position < $4 + (SELECT min(position) FROM egress_log WHERE tenant_id = $1)"
               " AND (position <= $2 OR arrive_time < $3) RETURNING true)"
               " SELECT count(*) FROM gone",
               pd_db_text(tenant_id), pd_db_int(up_to), pd_db_time(before_us), pd_db_int(STEP)),
        STEP, stop, err);
}

static int forget_batches(pd_db *db, int64_t now_us, const atomic_bool *stop, pd_error *err)
{
    return delete_in_steps(
        db,
        PD_SQL("WITH gone AS (DELETE FROM egress_batches WHERE (host_id, batch_id) IN"
               " (SELECT host_id, batch_id FROM egress_batches WHERE arrive_time < $1 LIMIT $2)"
               " RETURNING true) SELECT count(*) FROM gone",
               pd_db_time(now_us - BATCH_MEMORY_US), pd_db_int(STEP)),
        STEP, stop, err);
}

int egress_trim(pd_db *db, struct egress_retention keep, int64_t now_us, const atomic_bool *stop,
                pd_error *err)
{
    int64_t before_us = now_us - keep.max_age_ms * 1000;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows due;
    if (pd_db_run(db,
                  PD_SQL("SELECT tenant_id, up_to FROM (SELECT tenant_id,"
                         " last_position - CASE WHEN erased THEN 0 ELSE $1 END AS up_to"
                         " FROM egress_tenants) t, LATERAL (SELECT position, arrive_time"
                         " FROM egress_log WHERE tenant_id = t.tenant_id"
                         " ORDER BY position LIMIT 1) oldest"
                         " WHERE position <= up_to OR arrive_time < $2",
                         pd_db_int((int64_t)keep.max_entries), pd_db_time(before_us)),
                  &arena, &due, err) < 0)
        return -1;
    for (size_t i = 0; i < due.count; i++) {
        const char *tenant_id = pd_db_next_text(&due);
        if (delete_oldest(db, tenant_id, pd_db_next_int(&due), before_us, stop, err) < 0)
            return -1;
    }
    return forget_batches(db, now_us, stop, err);
}

static int has_entries(pd_db *db, const char *tenant_id, bool *any, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT min(position) IS NOT NULL FROM egress_log WHERE tenant_id = $1",
                         pd_db_text(tenant_id)),
                  &arena, &rows, err) < 0)
        return -1;
    *any = pd_db_next_bool(&rows);
    return 0;
}

int egress_erase(pd_db *db, const char *tenant_id, pd_error *err)
{
    if (pd_db_run(db,
                  PD_SQL("INSERT INTO egress_tenants VALUES ($1, 0, true)"
                         " ON CONFLICT (tenant_id) DO UPDATE SET erased = true",
                         pd_db_text(tenant_id)),
                  NULL, NULL, err) < 0)
        return -1;
    /* A step also falls short if the janitor has taken some of its rows. */
    for (bool any = true; any;)
        if (delete_oldest(db, tenant_id, INT64_MAX, 0, NULL, err) < 0 ||
            has_entries(db, tenant_id, &any, err) < 0)
            return -1;
    return 0;
}
