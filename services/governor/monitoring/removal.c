#include "services/governor/monitoring/records.h"
#include "services/governor/steps.h"

/* Each takes its entries and samples with it. */
enum { SANDBOXES_PER_STEP = 10, ROWS_PER_STEP = 5000 };

#define DELETE_OLD(table)                                                                          \
    "WITH gone AS (DELETE FROM " table " WHERE ctid = ANY (ARRAY(SELECT ctid FROM " table          \
    " WHERE time < $1 LIMIT $2)) RETURNING true) SELECT count(*) FROM gone"

#define DELETE_SANDBOXES(selection)                                                                \
    "WITH gone AS (DELETE FROM monitored_sandboxes WHERE sandbox_id = ANY (ARRAY(" selection       \
    " LIMIT $2)) RETURNING true) SELECT count(*) FROM gone"

int records_trim(const struct records *records, int64_t now_us, const atomic_bool *stop,
                 pd_error *err)
{
    pd_db_value before = pd_db_time(now_us - records->keep.max_age_ms * 1000);
    const struct {
        const char *sql;
        pd_db_value limit;
        int64_t size;
    } steps[] = {
        {DELETE_OLD("sandbox_log"), before, ROWS_PER_STEP},
        {DELETE_OLD("sandbox_samples"), before, ROWS_PER_STEP},
        {DELETE_SANDBOXES("SELECT sandbox_id FROM monitored_sandboxes WHERE update_time < $1"
                          " OR tenant_id IN (SELECT tenant_id FROM monitor_erased_tenants)"),
         before, SANDBOXES_PER_STEP},
        {DELETE_SANDBOXES("SELECT sandbox_id FROM (SELECT sandbox_id, row_number() OVER"
                          " (PARTITION BY tenant_id ORDER BY delete_time DESC) AS age"
                          " FROM monitored_sandboxes WHERE delete_time IS NOT NULL) ranked"
                          " WHERE age > $1"),
         pd_db_int((int64_t)records->keep.max_deleted_sandboxes), SANDBOXES_PER_STEP},
    };
    for (size_t i = 0; i < PD_COUNT(steps); i++)
        if (delete_in_steps(records->db,
                            PD_SQL(steps[i].sql, steps[i].limit, pd_db_int(steps[i].size)),
                            steps[i].size, stop, err) < 0)
            return -1;
    return 0;
}

void records_queue_erasure(pd_db_transaction *transaction, const char *sandbox_id)
{
    static const char *const statements[] = {
        "UPDATE monitored_sandboxes SET erased = true WHERE sandbox_id = $1",
        "DELETE FROM sandbox_log WHERE sandbox_id = $1",
        "DELETE FROM sandbox_samples WHERE sandbox_id = $1",
    };
    for (size_t i = 0; i < PD_COUNT(statements); i++)
        pd_db_queue(transaction, PD_SQL(statements[i], pd_db_text(sandbox_id)));
}

struct erasure {
    const char *tenant_id, *sandbox_id;
    int64_t now_us;
};

/* Its events may still be on their way, so it gets a row if it has none. */
static int erase_sandbox(pd_db_transaction *transaction, void *user, pd_error *err)
{
    (void)err;
    const struct erasure *work = user;
    pd_db_queue(transaction, PD_SQL("INSERT INTO monitored_sandboxes"
                                    " (sandbox_id, tenant_id, last_entry, update_time, delete_time)"
                                    " VALUES ($1, $2, 0, $3, $3) ON CONFLICT DO NOTHING",
                                    pd_db_text(work->sandbox_id), pd_db_text(work->tenant_id),
                                    pd_db_time(work->now_us)));
    records_queue_erasure(transaction, work->sandbox_id);
    return 0;
}

int records_erase_sandbox(const struct records *records, const char *tenant_id,
                          const char *sandbox_id, int64_t now_us, pd_error *err)
{
    return pd_db_transact(records->db, erase_sandbox,
                          &(struct erasure){tenant_id, sandbox_id, now_us}, err);
}

/* A row that a writer makes at this very moment is left to records_trim. */
int records_erase_tenant(const struct records *records, const char *tenant_id, pd_error *err)
{
    if (pd_db_run(records->db,
                  PD_SQL("INSERT INTO monitor_erased_tenants VALUES ($1) ON CONFLICT DO NOTHING",
                         pd_db_text(tenant_id)),
                  NULL, NULL, err) < 0)
        return -1;
    return delete_in_steps(
        records->db,
        PD_SQL(DELETE_SANDBOXES("SELECT sandbox_id FROM monitored_sandboxes WHERE tenant_id = $1"),
               pd_db_text(tenant_id), pd_db_int(SANDBOXES_PER_STEP)),
        SANDBOXES_PER_STEP, NULL, err);
}
