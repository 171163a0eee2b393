/* A service's life between its start and its end: serving, and then stopping gracefully. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/rpc/open_call.h"
#include "common/service/service.h"

enum { POLL_MS = 20 };

struct waiting {
    pd_service *service;
    uv_signal_t *signals[2];
    pd_timer *timer;
    int64_t deadline_ms; /* 0 until it takes no more calls */
};

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

/* From here, a signal ends the process at once. */
static void release_signals(struct waiting *waiting)
{
    for (size_t i = 0; i < PD_COUNT(waiting->signals); i++)
        if (waiting->signals[i])
            uv_close((uv_handle_t *)pd_take(waiting->signals[i]), free_handle);
}

static void take_no_more_calls(struct waiting *waiting)
{
    const pd_service *service = waiting->service;
    waiting->deadline_ms = pd_monotonic_ms() + service->shutdown.grace_ms;
    pd_rpc_drain(service->rpc);
    if (service->drain.callback)
        service->drain.callback(service->drain.user);
}

static bool is_drained(const struct waiting *waiting)
{
    const pd_service *service = waiting->service;
    size_t count = pd_open_calls_worth_waiting_for(
        service->drain_ends_streams ? pd_monotonic_ms() : service->shutdown.grace_ms);
    if (count > 0 && pd_monotonic_ms() < waiting->deadline_ms)
        return false;
    if (count > 0)
        pd_log_warn("shutdown.grace is over; calls that are cut short: %zu", count);
    return true;
}

static void advance_stop(void *user)
{
    struct waiting *waiting = user;
    pd_timer_start(waiting->timer, POLL_MS);
    if (!waiting->deadline_ms)
        take_no_more_calls(waiting);
    else if (is_drained(waiting))
        pd_loop_stop(waiting->service->loop);
}

static void begin_stop(uv_signal_t *handle, int number)
{
    struct waiting *waiting = handle->data;
    release_signals(waiting);
    pd_readiness_announce_stop(waiting->service->readiness);
    pd_log_info("stopping on SIG%s", sigabbrev_np(number));
    pd_timer_start(waiting->timer, waiting->service->shutdown.delay_ms);
}

void pd_service_wait(pd_service *service)
{
    static const int numbers[] = {SIGTERM, SIGINT};
    struct waiting waiting = {service};
    waiting.timer = pd_timer_new(service->loop, advance_stop, &waiting);
    for (size_t i = 0; i < PD_COUNT(numbers); i++) {
        uv_signal_t *handle = waiting.signals[i] = pd_new(uv_signal_t);
        uv_signal_init(pd_loop_uv(service->loop), handle);
        handle->data = &waiting;
        uv_signal_start(handle, begin_stop, numbers[i]);
    }
    pd_readiness_start(service->readiness);
    pd_loop_run(service->loop);

    release_signals(&waiting);
    pd_timer_free(waiting.timer);
    pd_readiness_announce_stop(service->readiness);
    pd_readiness_stop(service->readiness);
    service->sample = service->drain = (pd_service_hook){0};
}
