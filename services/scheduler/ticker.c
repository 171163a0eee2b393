#include "services/scheduler/ticker.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"

struct ticker {
    const char *name;
    int64_t interval_ms;
    ticker_chore *chore;
    void *user;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int64_t due_ms;
    bool stopping;
};

/* False once the ticker is stopping. */
static bool await_turn(struct ticker *ticker)
{
    pthread_mutex_lock(&ticker->lock);
    while (!ticker->stopping && pd_monotonic_ms() < ticker->due_ms) {
        struct timespec due = pd_timespec_from_ms(ticker->due_ms);
        pthread_cond_clockwait(&ticker->changed, &ticker->lock, CLOCK_MONOTONIC, &due);
    }
    ticker->due_ms = INT64_MAX;
    bool stopping = ticker->stopping;
    pthread_mutex_unlock(&ticker->lock);
    return !stopping;
}

static void *run(void *user)
{
    struct ticker *ticker = user;
    for (bool was_failing = false; await_turn(ticker);) {
        pd_error err;
        bool failing = ticker->chore(ticker->user, &err) < 0;
        if (failing && !was_failing)
            pd_log_warn("the %s is held up: %s", ticker->name, err.message);
        if (was_failing && !failing)
            pd_log_info("the %s works again", ticker->name);
        was_failing = failing;
        ticker_hurry(ticker, ticker->interval_ms);
    }
    return NULL;
}

struct ticker *ticker_start(const char *name, int64_t interval_ms, ticker_chore *chore, void *user)
{
    struct ticker *ticker = pd_new(struct ticker);
    *ticker = (struct ticker){name, interval_ms, chore, user};
    pthread_mutex_init(&ticker->lock, NULL);
    pthread_cond_init(&ticker->changed, NULL);
    pd_assert(pthread_create(&ticker->thread, NULL, run, ticker) == 0);
    return ticker;
}

void ticker_hurry(struct ticker *ticker, int64_t delay_ms)
{
    int64_t due_ms = pd_monotonic_ms() + delay_ms;
    pthread_mutex_lock(&ticker->lock);
    if (due_ms < ticker->due_ms) {
        ticker->due_ms = due_ms;
        pthread_cond_signal(&ticker->changed);
    }
    pthread_mutex_unlock(&ticker->lock);
}

void ticker_stop(struct ticker *ticker)
{
    if (!ticker)
        return;
    pthread_mutex_lock(&ticker->lock);
    ticker->stopping = true;
    pthread_cond_signal(&ticker->changed);
    pthread_mutex_unlock(&ticker->lock);
    pthread_join(ticker->thread, NULL);
    pthread_cond_destroy(&ticker->changed);
    pthread_mutex_destroy(&ticker->lock);
    free(ticker);
}
