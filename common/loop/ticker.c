#include "common/loop/ticker.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/base/metrics.h"
#include "common/base/text.h"

/* A message may differ each time, by an id or a count in it. */
#define REWORDING_GAP_MS 60000

struct pd_ticker {
    const char *name;
    int64_t interval_ms;
    pd_ticker_chore *chore;
    void *user;
    bool may_doze;
    pthread_t thread;
    pd_monitor monitor;
    int64_t due_ms;
    bool stopping;
    pd_list link; /* among the dozers, if it may doze */
};

static pthread_mutex_t dozers_lock = PTHREAD_MUTEX_INITIALIZER;
static pd_list dozers = {&dozers, &dozers};
static _Atomic int64_t wakeful_until_ms;

void pd_tickers_rouse(void)
{
    int64_t now_ms = pd_monotonic_ms();
    if (atomic_exchange(&wakeful_until_ms, now_ms + PD_TICKER_WAKEFUL_MS) > now_ms)
        return;
    pthread_mutex_lock(&dozers_lock);
    PD_LIST_EACH (node, &dozers) {
        pd_ticker *ticker = PD_CONTAINER(node, pd_ticker, link);
        pd_ticker_hurry(ticker, ticker->interval_ms);
    }
    pthread_mutex_unlock(&dozers_lock);
}

static int64_t next_pause_ms(const pd_ticker *ticker, bool failing)
{
    bool dozes = ticker->may_doze && !failing && pd_monotonic_ms() >= wakeful_until_ms;
    return PD_MAX(ticker->interval_ms, dozes ? PD_TICKER_DOZE_MS : 0);
}

static pd_metric held_up = {"paddock_chore_failing",
                            PD_GAUGE,
                            "Whether the last run of background work failed.",
                            {"chore"}};

/* False once the ticker is stopping. */
static bool await_turn(pd_ticker *ticker)
{
    PD_LOCK(&ticker->monitor);
    while (!ticker->stopping && pd_monotonic_ms() < ticker->due_ms)
        pd_monitor_wait_until(&ticker->monitor, ticker->due_ms);
    ticker->due_ms = INT64_MAX;
    return !ticker->stopping;
}

/* The failure that was last logged. */
struct complaint {
    pd_error cause;
    int64_t time_ms;
};

static bool is_news(const struct complaint *last, const pd_error *failure)
{
    return failure->code != last->cause.code ||
           (!pd_text_equal(failure->message, last->cause.message) &&
            pd_monotonic_ms() - last->time_ms >= REWORDING_GAP_MS);
}

static void *run(void *user)
{
    pd_ticker *ticker = user;
    struct complaint last = {0};
    for (bool was_failing = false; await_turn(ticker);) {
        pd_error err;
        bool failing = ticker->chore(ticker->user, &err) < 0;
        if (failing && (!was_failing || is_news(&last, &err))) {
            pd_log_warn("the %s is held up: %s", ticker->name, err.message);
            last = (struct complaint){err, pd_monotonic_ms()};
        }
        if (was_failing && !failing)
            pd_log_info("the %s works again", ticker->name);
        pd_metric_set(&held_up, PD_LABELS(ticker->name), failing);
        was_failing = failing;
        pd_ticker_hurry(ticker, next_pause_ms(ticker, failing));
    }
    return NULL;
}

static pd_ticker *start(pd_ticker plan)
{
    pd_ticker *ticker = pd_new(pd_ticker);
    *ticker = plan;
    pd_monitor_init(&ticker->monitor);
    pd_list_init(&ticker->link);
    pthread_mutex_lock(&dozers_lock);
    if (ticker->may_doze)
        pd_list_append(&dozers, &ticker->link);
    pthread_mutex_unlock(&dozers_lock);
    pd_assert(pthread_create(&ticker->thread, NULL, run, ticker) == 0);
    return ticker;
}

pd_ticker *pd_ticker_start(const char *name, int64_t interval_ms, pd_ticker_chore *chore,
                           void *user)
{
    return start((pd_ticker){name, interval_ms, chore, user});
}

pd_ticker *pd_ticker_start_dozing(const char *name, int64_t interval_ms, pd_ticker_chore *chore,
                                  void *user)
{
    pd_tickers_rouse();
    return start((pd_ticker){name, interval_ms, chore, user, .may_doze = true});
}

void pd_ticker_hurry(pd_ticker *ticker, int64_t delay_ms)
{
    int64_t due_ms = pd_monotonic_ms() + delay_ms;
    PD_LOCK(&ticker->monitor);
    if (due_ms < ticker->due_ms) {
        ticker->due_ms = due_ms;
        pd_monitor_notify(&ticker->monitor);
    }
}

static void request_stop(pd_ticker *ticker)
{
    PD_LOCK(&ticker->monitor);
    ticker->stopping = true;
    pd_monitor_notify(&ticker->monitor);
}

void pd_ticker_stop(pd_ticker *ticker)
{
    if (!ticker)
        return;
    pthread_mutex_lock(&dozers_lock);
    pd_list_remove(&ticker->link);
    pthread_mutex_unlock(&dozers_lock);
    request_stop(ticker);
    pthread_join(ticker->thread, NULL);
    pd_monitor_done(&ticker->monitor);
    free(ticker);
}
