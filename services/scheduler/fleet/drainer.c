#include "services/scheduler/fleet/drainer.h"

#include "common/base/clock.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/policy/drain.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/sandboxes.h"

#define ROUND_MS 1000

static int plan_for(pd_db *db, const struct host *host, struct host_list fleet,
                    struct drain_plan *plan, pd_arena *arena, pd_error *err)
{
    struct drain_survey survey = {host, .fleet = fleet, .now = pd_wall_us()};
    struct sandbox_list found;
    if (sandboxes_on_host_or_busy(db, host->id, &found, arena, err) < 0 ||
        hosts_move_failure(db, host->id, &survey.last_failure, arena, err) < 0)
        return -1;
    survey.sandboxes = found.items;
    survey.count = found.count;
    *plan = drain_decide(&survey, arena);
    return 0;
}

static int advance(struct scheduler *scheduler, const struct host *host, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct host_list fleet;
    struct drain_plan plan;
    if (hosts_list(scheduler->db, NULL, &fleet, &arena, err) < 0 ||
        plan_for(scheduler->db, host, fleet, &plan, &arena, err) < 0)
        return -1;
    for (size_t i = 0; i < plan.next_count; i++)
        if (background_begin(scheduler, plan.next[i], CHORE_MOVE, err) < 0)
            return -1;
    return 0;
}

static int run_round(void *user, pd_error *err)
{
    struct scheduler *scheduler = user;
    pd_autoarena pd_arena arena = {0};
    struct host_list draining;
    if (hosts_draining(scheduler->db, &draining, &arena, err) < 0)
        return -1;
    for (size_t i = 0; i < draining.count && !scheduler->stopping; i++)
        if (advance(scheduler, &draining.items[i], err) < 0)
            return -1;
    return 0;
}

pd_ticker *drainer_start(struct scheduler *scheduler)
{
    return pd_ticker_start_dozing("drain", ROUND_MS, run_round, scheduler);
}

int drainer_progress(struct scheduler *scheduler, const struct host *host,
                     struct drain_progress *progress, pd_arena *arena, pd_error *err)
{
    struct host_list fleet = {0};
    struct drain_plan plan;
    if ((host->draining && hosts_list(scheduler->db, NULL, &fleet, arena, err) < 0) ||
        plan_for(scheduler->db, host, fleet, &plan, arena, err) < 0)
        return -1;
    *progress = (struct drain_progress){plan.remaining, plan.obstacle};
    return 0;
}
