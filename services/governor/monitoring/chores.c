#include "services/governor/monitoring/chores.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/loop/ticker.h"

enum { EVENT_POLL_MS = 500 };

struct monitoring_chores {
    struct monitoring *service;
    pd_ticker *events;
    pd_ticker *trims;
    atomic_bool stop;
};

static int take_events(void *user, pd_error *err)
{
    monitoring_chores *chores = user;
    return monitoring_take_events(chores->service, &chores->stop, err);
}

static int trim(void *user, pd_error *err)
{
    monitoring_chores *chores = user;
    return records_trim(&chores->service->records, pd_wall_us(), &chores->stop, err);
}

monitoring_chores *monitoring_chores_start(struct monitoring *service, int64_t trim_interval_ms)
{
    monitoring_chores *chores = pd_new(monitoring_chores);
    chores->service = service;
    chores->events =
        pd_ticker_start_dozing("reading of events", EVENT_POLL_MS, take_events, chores);
    chores->trims = pd_ticker_start("trimming of sandboxes' logs", trim_interval_ms, trim, chores);
    return chores;
}

void monitoring_chores_stop(monitoring_chores *chores)
{
    chores->stop = true;
    pd_ticker_stop(chores->events);
    pd_ticker_stop(chores->trims);
    free(chores);
}
