#include "common/service/readiness.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/memory.h"
#include "common/base/metrics.h"
#include "common/loop/ticker.h"

enum { MAX_DEPENDENCIES = 4, INTERVAL_MS = 2000 };
/* A check that hangs counts as failed. */
enum { TRUSTED_MS = 15000 };

enum phase { STARTING, SERVING, STOPPING };

struct watched {
    pd_dependency dependency;
    char *chore;
    pd_ticker *ticker;
    _Atomic int64_t trusted_until_ms;
};

struct pd_readiness {
    _Atomic enum phase phase;
    size_t count;
    struct watched watched[MAX_DEPENDENCIES];
};

static pd_metric ready = {"paddock_ready", PD_GAUGE, "Whether the service should be sent work."};
static pd_metric reached = {
    "paddock_dependency_up", PD_GAUGE, "Whether the service reaches it.", {"dependency"}};

pd_readiness *pd_readiness_new(void)
{
    return pd_new(pd_readiness);
}

void pd_readiness_free(pd_readiness *readiness)
{
    for (size_t i = 0; i < readiness->count; i++)
        free(readiness->watched[i].chore);
    free(readiness);
}

void pd_readiness_depend(pd_readiness *readiness, pd_dependency dependency)
{
    pd_assert(readiness->phase == STARTING && readiness->count < MAX_DEPENDENCIES);
    struct watched *watched = &readiness->watched[readiness->count++];
    watched->dependency = dependency;
    watched->chore = pd_format("check of %s", dependency.name);
}

static int run_check(void *user, pd_error *err)
{
    struct watched *watched = user;
    int result = watched->dependency.check(watched->dependency.user, err);
    watched->trusted_until_ms = result == 0 ? pd_monotonic_ms() + TRUSTED_MS : 0;
    return result;
}

static bool is_up(const struct watched *watched)
{
    return pd_monotonic_ms() < watched->trusted_until_ms;
}

int pd_readiness_check(pd_readiness *readiness, pd_error *err)
{
    enum phase phase = readiness->phase;
    if (phase != SERVING)
        return pd_fail(err, PD_UNAVAILABLE, phase == STARTING ? "starting" : "stopping");
    for (const struct watched *each = readiness->watched;
         each < readiness->watched + readiness->count; each++)
        if (each->dependency.vital && !is_up(each))
            return pd_fail(err, PD_UNAVAILABLE, "cannot reach %s", each->dependency.name);
    return 0;
}

void pd_readiness_start(pd_readiness *readiness)
{
    for (struct watched *each = readiness->watched; each < readiness->watched + readiness->count;
         each++)
        each->ticker = pd_ticker_start_dozing(each->chore, INTERVAL_MS, run_check, each);
    readiness->phase = SERVING;
}

void pd_readiness_announce_stop(pd_readiness *readiness)
{
    readiness->phase = STOPPING;
}

void pd_readiness_stop(pd_readiness *readiness)
{
    for (size_t i = 0; i < readiness->count; i++)
        pd_ticker_stop(pd_take(readiness->watched[i].ticker));
}

void pd_readiness_sample(pd_readiness *readiness)
{
    pd_metric_set(&ready, NULL, pd_readiness_check(readiness, NULL) == 0);
    for (size_t i = 0; i < readiness->count; i++)
        pd_metric_set(&reached, PD_LABELS(readiness->watched[i].dependency.name),
                      is_up(&readiness->watched[i]));
}
