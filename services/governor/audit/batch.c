#include "services/governor/audit/batch.h"

#include "common/base/text.h"
#include "services/governor/steps.h"

enum { MAX_ID = 63, STEP = 5000 };

/* A grant may be new when its batch is first sent, so a batch is remembered for longer. */
#define MEMORY_US (2 * GRANT_GRACE_MS * 1000)

int batch_check(const char *id, size_t item_count, pd_error *err)
{
    if (!pd_text_is_name(id, MAX_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "batch_id must be 1 to %d lower-case letters, digits and hyphens", MAX_ID);
    if (item_count > MAX_BATCH_ITEMS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a batch has %zu entries; the limit is %d",
                       item_count, MAX_BATCH_ITEMS);
    return 0;
}

int batch_claim(pd_db_transaction *transaction, const char *sender, const char *id, int64_t now_us,
                bool *is_new, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("INSERT INTO egress_batches VALUES ($1, $2, $3)"
                           " ON CONFLICT DO NOTHING RETURNING true",
                           pd_db_text(sender), pd_db_text(id), pd_db_time(now_us)),
                    &arena, &rows, err) < 0)
        return -1;
    *is_new = rows.count > 0;
    return 0;
}

int batches_forget(pd_db *db, int64_t now_us, const atomic_bool *stop, pd_error *err)
{
    return delete_in_steps(
        db,
        PD_SQL("WITH gone AS (DELETE FROM egress_batches WHERE (host_id, batch_id) IN"
               " (SELECT host_id, batch_id FROM egress_batches WHERE arrive_time < $1 LIMIT $2)"
               " RETURNING true) SELECT count(*) FROM gone",
               pd_db_time(now_us - MEMORY_US), pd_db_int(STEP)),
        STEP, stop, err);
}
