#include "services/scheduler/fleet/reconciler.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/loop/ticker.h"
#include "services/scheduler/fleet/inspector.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/operations/recovery.h"
#include "services/scheduler/policy/reconcile.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/purge.h"
#include "services/scheduler/store/sandboxes.h"

#define ROUND_MS 250
#define LEASE_CHECK_MS 2000
#define PURGE_MS 10000
#define BATCH_SIZE 100

struct reconciler {
    struct scheduler *scheduler;
    int64_t lease;
    struct vigil vigil;
    bool suspects_outage;
    int64_t next_lease_check_ms;
    pd_ticker *rounds;
    pd_ticker *purges;
};

static int time_out(struct scheduler *scheduler, const struct sandbox *sandbox, int64_t now,
                    pd_error *err)
{
    if (!sandbox_is_gone(sandbox, now))
        return background_begin(scheduler, sandbox, CHORE_TIMEOUT_PAUSE, err);
    if (background_interrupt(scheduler, sandbox, &(struct move){MOVE_DELETE, "timeout"}, err) < 0)
        return -1;
    inspector_request(scheduler->inspector, worker_of(sandbox), false);
    return 0;
}

static int end_overdue(struct scheduler *scheduler, size_t *count, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    int64_t now = pd_wall_us();
    struct sandbox_list overdue;
    if (sandboxes_overdue(scheduler->db, now, BATCH_SIZE, &overdue, &arena, err) < 0)
        return -1;
    *count = overdue.count;
    for (size_t i = 0; i < overdue.count; i++)
        if (time_out(scheduler, &overdue.items[i], now, err) < 0)
            return -1;
    return 0;
}

static void weigh_silence(struct reconciler *reconciler, struct host_list hosts)
{
    bool suspects = reconcile_suspects_outage(hosts, reconciler->lease, pd_wall_us());
    if (suspects && !reconciler->suspects_outage)
        pd_log_warn("most hosts are silent, so none is given up until they are heard or removed");
    if (suspects || reconciler->suspects_outage)
        vigil_update(&reconciler->vigil, false, pd_wall_us());
    reconciler->suspects_outage = suspects;
}

static int check_leases(struct reconciler *reconciler, pd_error *err)
{
    if (pd_monotonic_ms() < reconciler->next_lease_check_ms)
        return 0;
    reconciler->next_lease_check_ms = pd_monotonic_ms() + LEASE_CHECK_MS;
    pd_autoarena pd_arena arena = {0};
    struct host_list hosts;
    if (hosts_list_addresses(reconciler->scheduler->db, &hosts, &arena, err) < 0)
        return -1;
    weigh_silence(reconciler, hosts);
    for (const struct host *host = hosts.items; host < hosts.items + hosts.count; host++) {
        if (host->sandbox_count == 0)
            continue;
        pd_tickers_rouse();
        if (reconcile_lease_expired(host, &reconciler->vigil, reconciler->lease,
                                    reconciler->vigil.last_check))
            inspector_request(reconciler->scheduler->inspector,
                              (struct worker){host->id, host->report->address}, true);
    }
    return 0;
}

static int run_round(void *user, pd_error *err)
{
    struct reconciler *reconciler = user;
    struct scheduler *scheduler = reconciler->scheduler;
    size_t count;
    int result;
    do {
        result = end_overdue(scheduler, &count, err);
        vigil_update(&reconciler->vigil, result == 0 && pd_bus_connected(scheduler->bus),
                     pd_wall_us());
    } while (result == 0 && count >= BATCH_SIZE && !scheduler->stopping);
    if (result < 0 || recovery_resume_stranded(scheduler, err) < 0 ||
        background_take_over(scheduler, err) < 0)
        return -1;
    return check_leases(reconciler, err);
}

static int purge(void *db, pd_error *err)
{
    return purge_old_rows(db, pd_wall_us(), err);
}

struct reconciler *reconciler_start(struct scheduler *scheduler, int64_t lease_ms)
{
    struct reconciler *reconciler = pd_new(struct reconciler);
    reconciler->scheduler = scheduler;
    reconciler->lease = lease_ms * US_PER_MS;
    reconciler->rounds = pd_ticker_start_dozing("reconciler", ROUND_MS, run_round, reconciler);
    reconciler->purges = pd_ticker_start("purge", PURGE_MS, purge, scheduler->db);
    return reconciler;
}

void reconciler_stop(struct reconciler *reconciler)
{
    if (!reconciler)
        return;
    pd_ticker_stop(reconciler->purges);
    pd_ticker_stop(reconciler->rounds);
    free(reconciler);
}

void reconciler_expect_expiry(struct reconciler *reconciler, int64_t delay_ms)
{
    pd_ticker_hurry(reconciler->rounds, delay_ms);
}
