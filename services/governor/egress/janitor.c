#include "services/governor/egress/janitor.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/loop/pool.h"

struct egress_janitor {
    pd_db *db;
    struct egress_retention keep;
    int64_t interval_ms;
    pd_timer *timer;
    pd_pool *pool;
    atomic_bool busy;
    atomic_bool stop;
};

static void trim(void *user)
{
    egress_janitor *janitor = user;
    pd_error err;
    if (egress_trim(janitor->db, janitor->keep, pd_wall_us(), &janitor->stop, &err) < 0)
        pd_log_warn("cannot trim the egress log: %s", err.message);
    janitor->busy = false;
}

static void tick(void *user)
{
    egress_janitor *janitor = user;
    if (!atomic_exchange(&janitor->busy, true))
        pd_pool_submit(janitor->pool, trim, NULL, janitor);
    pd_timer_start(janitor->timer, janitor->interval_ms);
}

egress_janitor *egress_janitor_start(pd_loop *loop, pd_db *db, struct egress_retention keep,
                                     int64_t interval_ms)
{
    egress_janitor *janitor = pd_new(egress_janitor);
    *janitor = (egress_janitor){.db = db,
                                .keep = keep,
                                .interval_ms = interval_ms,
                                .timer = pd_timer_new(loop, tick, janitor),
                                .pool = pd_pool_new(loop, 1)};
    tick(janitor);
    return janitor;
}

void egress_janitor_stop(egress_janitor *janitor)
{
    janitor->stop = true;
    pd_timer_free(janitor->timer);
    pd_pool_free(janitor->pool);
    free(janitor);
}
