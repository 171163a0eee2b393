#include "services/scheduler/store/purge.h"

#include "services/scheduler/store/sandboxes.h"
#include "services/scheduler/store/usage.h"

#define BATCH(table, condition)                                                                    \
    "DELETE FROM " table " WHERE ctid = ANY (ARRAY(SELECT ctid FROM " table " WHERE " condition    \
    " LIMIT 10000 FOR UPDATE SKIP LOCKED))"

static const struct {
    const char *sql;
    int64_t age;
} purges[] = {
    {BATCH("idempotency_keys", "expire_time < $1"), 0},
    {BATCH("sandboxes", "state = 'deleted' AND update_time < $1 AND "
                        "NOT EXISTS (SELECT FROM snapshots WHERE sandbox_id = sandboxes.id)"),
     DELETED_RETENTION},
    {"UPDATE snapshots SET state = 'hidden' "
     "WHERE state = 'pending' AND sandbox_id = '' AND create_time < $1",
     24 * US_PER_HOUR},
    {BATCH("outcomes", "end_time < $1"), DELETED_RETENTION},
    {BATCH("evictions", "create_time < $1"), 365 * (24 * US_PER_HOUR)},
    /* A provider's token would otherwise work again. */
    {BATCH("api_keys", "NOT bootstrap AND provider = '' AND revoke_time < $1"), DELETED_RETENTION},
    /* A key may outlast the token that it came from by a week, and is revoked through it. */
    {BATCH("api_keys", "root <> '' AND expire_time < $1"), 8 * (24 * US_PER_HOUR)},
    {BATCH("api_keys", "expire_time < $1"), 30 * (24 * US_PER_HOUR)},
    {BATCH("usage_hours", "hour < $1"), USAGE_RETENTION},
    {BATCH("meters", "delete_time < $1"), USAGE_RETENTION},
    {BATCH("join_tokens", "expire_time < $1"), DELETED_RETENTION},
    {BATCH("hosts", "sandbox_count = 0 AND heartbeat_time < $1 AND NOT cordoned AND "
                    "id NOT IN (SELECT host_id FROM enrolments)"),
     7 * (24 * US_PER_HOUR)},
};

int purge_old_rows(pd_db *db, int64_t now, pd_error *err)
{
    for (size_t i = 0; i < PD_COUNT(purges); i++)
        if (pd_db_run(db, PD_SQL(purges[i].sql, pd_db_time(now - purges[i].age)), NULL, NULL, err) <
            0)
            return pd_wrap(err, "cannot purge old rows");
    return 0;
}
