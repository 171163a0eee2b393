#include "services/scheduler/history/janitor.h"

#include "services/scheduler/history/clock.h"
#include "services/scheduler/history/disposal.h"
#include "services/scheduler/store/sandboxes.h"
#include "services/scheduler/store/snapshots.h"

#define ROUND_MS 1000

struct review {
    struct scheduler *scheduler;
    const char *sandbox_id;
};

static int review_history(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct review *review = user;
    pd_autoarena pd_arena arena = {0};
    struct sandbox sandbox;
    struct snapshot_list history;
    if (sandboxes_lock(transaction, review->sandbox_id, &sandbox, &arena, err) < 0)
        return err->code == PD_NOT_FOUND ? 0 : -1;
    /* A rollback may be on its way to the very snapshot that would expire. */
    if (sandbox.operation)
        return 0;
    if (snapshots_history(transaction, sandbox.id, &history, &arena, err) < 0)
        return -1;

    struct retention retention =
        retention_of(sandbox.lifecycle->retention, &review->scheduler->retention);
    bool *keep = pd_arena_array(&arena, history.count, sizeof *keep);
    int64_t next_review =
        retention_select(&retention, &sandbox, history, history_now(review->scheduler), keep);
    for (size_t i = 0; i < history.count; i++) {
        if (!keep[i])
            snapshots_hide(transaction, history.items[i].id);
        else if (i > 0 && !keep[i - 1])
            snapshots_note_inheritance(transaction, &history.items[i]);
    }
    sandboxes_plan_review(transaction, sandbox.id, next_review);
    return 0;
}

static int run_round(void *user, pd_error *err)
{
    struct scheduler *scheduler = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows ids;
    if (sandboxes_unreviewed_ids(scheduler->db, history_now(scheduler), &ids, &arena, err) < 0)
        return -1;
    if (ids.count > 0)
        pd_tickers_rouse();
    for (size_t i = 0; i < ids.count && !scheduler->stopping; i++)
        if (pd_db_transact(scheduler->db, review_history,
                           &(struct review){scheduler, pd_db_next_text(&ids)}, err) < 0)
            return -1;
    if (disposal_drop(scheduler, NULL, err) < 0 || disposal_detach(scheduler, err) < 0)
        return -1;
    return disposal_erase(scheduler, NULL, err);
}

pd_ticker *janitor_start(struct scheduler *scheduler)
{
    return pd_ticker_start_dozing("janitor", ROUND_MS, run_round, scheduler);
}
