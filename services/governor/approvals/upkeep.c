#include "services/governor/approvals/upkeep.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/loop/ticker.h"
#include "services/governor/steps.h"

enum { WATCH_MS = 1000, TRIM_MS = 60000, KEY_LIFE_MS = 300000, ROWS_PER_STEP = 100 };
#define RECEIPT_LIFE_US (INT64_C(24) * 3600 * 1000000)

#define DELETE_APPROVALS(selection)                                                                \
    "WITH gone AS (DELETE FROM approvals WHERE id = ANY (ARRAY(" selection " LIMIT $1))"           \
    " RETURNING true) SELECT count(*) FROM gone"

static int end_if_overdue(pd_db_transaction *transaction, struct change *change, pd_error *err)
{
    (void)transaction, (void)err;
    const int64_t *heard_us = change->request;
    course_expire(change->row.summary, change->now_us, change->arena);
    if (change->row.hold_us < *heard_us)
        course_lapse(change->row.summary, change->now_us, change->arena);
    return 0;
}

/* `ids` selects them. One that fails does not keep the others open. */
static int end_each(const struct desk *desk, pd_db_statement ids, int64_t heard_us, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(desk->db, ids, &arena, &rows, err) < 0)
        return -1;
    int result = 0;
    for (size_t i = 0; i < rows.count; i++) {
        pd_autoarena pd_arena own = {0};
        struct change change = {desk, &own, &heard_us, end_if_overdue, pd_db_next_text(&rows)};
        pd_error cause;
        if (change_run(&change, &cause) == 0 || cause.code == PD_NOT_FOUND)
            continue;
        result = pd_fail_with(err, &cause);
        if (cause.code == PD_UNAVAILABLE)
            break;
    }
    return result;
}

int upkeep_end_overdue(const struct desk *desk, int64_t heard_us, pd_error *err)
{
    return end_each(desk,
                    PD_SQL("SELECT id FROM approvals WHERE hold_time IS NOT NULL"
                           " AND (hold_time < $1 OR (state = $2 AND expire_time <= $3))",
                           pd_db_time(heard_us), pd_db_int(PD_APPROVAL(PENDING)),
                           pd_db_time(pd_wall_us())),
                    heard_us, err);
}

int upkeep_trim(const struct desk *desk, int64_t now_us, const atomic_bool *stop, pd_error *err)
{
    const pd_db_statement step =
        PD_SQL(DELETE_APPROVALS("SELECT id FROM (SELECT id, create_time, row_number() OVER"
                                " (PARTITION BY tenant_id ORDER BY create_time DESC) AS age"
                                " FROM approvals WHERE hold_time IS NULL) ranked"
                                " WHERE create_time < $2 OR age > $3"),
               pd_db_int(ROWS_PER_STEP), pd_db_time(now_us - desk->max_age_ms * 1000),
               pd_db_int((int64_t)desk->max_entries));
    if (delete_in_steps(desk->db, step, ROWS_PER_STEP, stop, err) < 0)
        return -1;
    return pd_db_run(desk->db,
                     PD_SQL("DELETE FROM approval_receipts WHERE time < $1",
                            pd_db_time(now_us - RECEIPT_LIFE_US)),
                     NULL, NULL, err);
}

/* `sandbox_id` is "" for all. */
static int remove_approvals(pd_db *db, const char *tenant_id, const char *sandbox_id, pd_error *err)
{
    return delete_in_steps(
        db,
        PD_SQL(DELETE_APPROVALS("SELECT id FROM approvals"
                                " WHERE tenant_id = $2 AND $3 IN ('', sandbox_id)"),
               pd_db_int(ROWS_PER_STEP), pd_db_text(tenant_id), pd_db_text(sandbox_id)),
        ROWS_PER_STEP, NULL, err);
}

/* Those that are open first get their ends in the audit log. */
int upkeep_erase_sandbox(const struct desk *desk, const char *tenant_id, const char *sandbox_id,
                         pd_error *err)
{
    if (end_each(desk,
                 PD_SQL("SELECT id FROM approvals"
                        " WHERE tenant_id = $1 AND sandbox_id = $2 AND hold_time IS NOT NULL",
                        pd_db_text(tenant_id), pd_db_text(sandbox_id)),
                 INT64_MAX, err) < 0)
        return -1;
    return remove_approvals(desk->db, tenant_id, sandbox_id, err);
}

static int close_tenant(pd_db_transaction *transaction, void *tenant_id, pd_error *err)
{
    (void)err;
    static const char *const statements[] = {
        ("INSERT INTO approval_tenants VALUES ($1, true)"
         " ON CONFLICT (tenant_id) DO UPDATE SET erased = true"),
        "DELETE FROM webhooks WHERE tenant_id = $1",
        "DELETE FROM approval_receipts WHERE tenant_id = $1",
    };
    for (size_t i = 0; i < PD_COUNT(statements); i++)
        pd_db_queue(transaction, PD_SQL(statements[i], pd_db_text(tenant_id)));
    return 0;
}

int upkeep_erase_tenant(const struct desk *desk, const char *tenant_id, pd_error *err)
{
    if (pd_db_transact(desk->db, close_tenant, (char *)tenant_id, err) < 0)
        return -1;
    return remove_approvals(desk->db, tenant_id, "", err);
}

struct upkeep {
    const struct desk *desk;
    pd_ticker *watch;
    pd_ticker *trims;
    atomic_bool stop;
    int64_t listening_since_ms; /* without a break; 0 before the first round */
    int64_t last_round_ms;
};

/* While the governor or its database was away, no holder could be heard. So silence counts only
 * after a whole timeout of rounds that worked. */
static int watch(void *user, pd_error *err)
{
    upkeep *self = user;
    int64_t timeout_ms = self->desk->holder_timeout_ms, now_ms = pd_monotonic_ms();
    if (!self->listening_since_ms ||
        now_ms - self->last_round_ms > PD_TICKER_DOZE_MS + timeout_ms / 2)
        self->listening_since_ms = now_ms;
    self->last_round_ms = now_ms;
    bool may_judge = now_ms - self->listening_since_ms >= timeout_ms;
    int result =
        upkeep_end_overdue(self->desk, may_judge ? pd_wall_us() - timeout_ms * 1000 : 0, err);
    if (result < 0 && err->code != PD_DATA_LOSS)
        self->listening_since_ms = 0;
    return result;
}

static int trim(void *user, pd_error *err)
{
    upkeep *self = user;
    tenant_keys_forget(self->desk->keys, pd_monotonic_ms() - KEY_LIFE_MS);
    return upkeep_trim(self->desk, pd_wall_us(), &self->stop, err);
}

upkeep *upkeep_start(const struct desk *desk)
{
    upkeep *self = pd_new(upkeep);
    self->desk = desk;
    self->watch = pd_ticker_start_dozing("ending of overdue approvals", WATCH_MS, watch, self);
    self->trims = pd_ticker_start("trimming of approvals", TRIM_MS, trim, self);
    return self;
}

void upkeep_stop(upkeep *self)
{
    self->stop = true;
    pd_ticker_stop(self->watch);
    pd_ticker_stop(self->trims);
    free(self);
}
