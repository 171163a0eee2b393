#include "services/snapshot-store/upkeep/janitor.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/metrics.h"
#include "services/snapshot-store/upkeep/collect.h"
#include "services/snapshot-store/upkeep/volume_sweep.h"

#define TICK_MS 10000
#define SWEEP_MS 60000

struct janitor {
    struct store *store;
    int64_t interval_ms;
    int64_t base_lifetime_ms;
    pd_timer *timer;
    pd_pool *pool;
    _Atomic int64_t due_ms; /* INT64_MAX while it collects */
    _Atomic int64_t sweep_due_ms;
    _Atomic bool relieving;
};

static pd_metric failing = {"paddock_store_collection_failing", PD_GAUGE,
                            "Whether the last garbage collection failed."};
static pd_metric kept = {"paddock_store_bytes", PD_GAUGE,
                         "The size of all packs after the last garbage collection."};

static void run_collection(void *user)
{
    struct janitor *janitor = user;
    struct collection collection = {.base_lifetime_ms = janitor->base_lifetime_ms,
                                    .deadline_ms = INT64_MAX};
    pd_error err;
    bool failed = collect(janitor->store, &collection, &err) < 0;
    pd_metric_set(&failing, NULL, failed);
    if (!failed)
        pd_metric_set(&kept, NULL, (double)collection.kept_bytes);
    if (failed)
        pd_log_warn("garbage collection failed: %s", err.message);
    else if (collection.freed_bytes > 0)
        pd_log_info("collected %ju MiB, and kept %ju MiB",
                    (uintmax_t)(collection.freed_bytes / PD_MIB),
                    (uintmax_t)(collection.kept_bytes / PD_MIB));
    janitor->due_ms = pd_monotonic_ms() + janitor->interval_ms;
}

static void run_sweep(void *user)
{
    struct janitor *janitor = user;
    pd_error err;
    if (volumes_sweep(janitor->store, &err) < 0)
        pd_log_warn("cannot tidy the volumes: %s", err.message);
    janitor->sweep_due_ms = pd_monotonic_ms() + SWEEP_MS;
}

static void run_relief(void *user)
{
    struct janitor *janitor = user;
    pd_error err;
    if (collect_near_quota(janitor->store, &err) < 0)
        pd_log_warn("cannot collect for a tenant near its quota: %s", err.message);
    janitor->relieving = false;
}

static void tick(void *user)
{
    struct janitor *janitor = user;
    keyring_prune(janitor->store->keyring);
    if (pd_monotonic_ms() >= janitor->due_ms) {
        janitor->due_ms = INT64_MAX;
        pd_pool_submit(janitor->pool, run_collection, NULL, janitor);
    }
    if (pd_monotonic_ms() >= janitor->sweep_due_ms) {
        janitor->sweep_due_ms = INT64_MAX;
        pd_pool_submit(janitor->pool, run_sweep, NULL, janitor);
    }
    if (!janitor->relieving) {
        janitor->relieving = true;
        pd_pool_submit(janitor->pool, run_relief, NULL, janitor);
    }
    pd_timer_start(janitor->timer, PD_MIN(janitor->interval_ms, TICK_MS));
}

struct janitor *janitor_start(pd_loop *loop, struct store *store, int64_t interval_ms,
                              int64_t base_lifetime_ms)
{
    struct janitor *janitor = pd_new(struct janitor);
    *janitor = (struct janitor){
        .store = store,
        .interval_ms = interval_ms,
        .base_lifetime_ms = base_lifetime_ms,
        .timer = pd_timer_new(loop, tick, janitor),
        .pool = pd_pool_new(loop, 3),
        .due_ms = pd_monotonic_ms() + interval_ms,
        .sweep_due_ms = pd_monotonic_ms() + SWEEP_MS,
    };
    pd_metric_set(&failing, NULL, 0);
    tick(janitor);
    return janitor;
}

void janitor_stop(struct janitor *janitor)
{
    if (!janitor)
        return;
    pd_timer_free(janitor->timer);
    pd_pool_free(janitor->pool);
    free(janitor);
}
