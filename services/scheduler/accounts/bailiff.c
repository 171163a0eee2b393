#include "services/scheduler/accounts/bailiff.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "paddock/internal/v1/spending.rpc.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/store/budgets.h"
#include "services/scheduler/store/sandboxes.h"

#define ROUND_MS 500
#define SWEEP_MS 60000
/* A sandbox that cannot be saved would otherwise run for ever. */
#define MAX_FAILED_SAVES 3

struct bailiff {
    pd_ticker *rounds;
    pd_ticker *sweeps;
};

static int stop_sandbox(struct scheduler *scheduler, const struct sandbox *sandbox, pd_error *err)
{
    if (sandbox->state != SANDBOX_RUNNING || sandbox->operation)
        return 0;
    if (sandbox->setbacks < MAX_FAILED_SAVES)
        return sandbox->setbacks && pd_wall_us() < sandbox->retry_time
                   ? 0
                   : background_begin(scheduler, sandbox, CHORE_BUDGET_PAUSE, err);
    const struct move move = {MOVE_FAIL,
                              "its budget of compute time is spent, and it could not be saved"};
    return background_interrupt(scheduler, sandbox, &move, err);
}

int bailiff_stop_overdrawn(struct scheduler *scheduler, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows ids;
    if (budgets_find_overdrawn(scheduler->db, &ids, &arena, err) < 0)
        return -1;
    int result = 0;
    for (size_t i = 0; i < ids.count && !scheduler->stopping; i++) {
        struct sandbox sandbox;
        if (sandboxes_get(scheduler->db, pd_db_next_text(&ids), &sandbox, &arena, err) < 0 ||
            stop_sandbox(scheduler, &sandbox, err) < 0)
            result = -1;
    }
    return result;
}

/* The governor's rows go first, so that none is left without one here. */
int bailiff_forget_bare_trees(struct scheduler *scheduler, pd_error *err)
{
    while (!scheduler->stopping) {
        pd_autoarena pd_arena arena = {0};
        Paddock__Internal__V1__EraseSpendingRequest request =
            PADDOCK__INTERNAL__V1__ERASE_SPENDING_REQUEST__INIT;
        if (budgets_find_bare(scheduler->db, &request.tree_ids, &request.n_tree_ids, &arena, err) <
            0)
            return -1;
        if (request.n_tree_ids == 0)
            return 0;
        pd_rpc_options options = scheduler_patient_call(scheduler);
        Paddock__Internal__V1__EraseSpendingResponse *response;
        if (pd_call_erase_spending(scheduler->governor, &options, &request, &arena, &response,
                                   err) < 0 ||
            budgets_remove(scheduler->db, request.tree_ids, request.n_tree_ids, err) < 0)
            return -1;
    }
    return 0;
}

static int run_round(void *scheduler, pd_error *err)
{
    return bailiff_stop_overdrawn(scheduler, err);
}

static int sweep(void *scheduler, pd_error *err)
{
    return bailiff_forget_bare_trees(scheduler, err);
}

struct bailiff *bailiff_start(struct scheduler *scheduler)
{
    struct bailiff *bailiff = pd_new(struct bailiff);
    bailiff->rounds = pd_ticker_start_dozing("budgets", ROUND_MS, run_round, scheduler);
    bailiff->sweeps = pd_ticker_start("old budgets", SWEEP_MS, sweep, scheduler);
    return bailiff;
}

void bailiff_stop(struct bailiff *bailiff)
{
    if (!bailiff)
        return;
    pd_ticker_stop(bailiff->sweeps);
    pd_ticker_stop(bailiff->rounds);
    free(bailiff);
}
