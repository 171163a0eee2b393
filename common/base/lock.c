#include "common/base/lock.h"

#include "common/base/clock.h"

void pd_monitor_init(pd_monitor *monitor)
{
    pthread_mutex_init(&monitor->mutex, NULL);
    pthread_cond_init(&monitor->changed, NULL);
}

void pd_monitor_done(pd_monitor *monitor)
{
    pthread_cond_destroy(&monitor->changed);
    pthread_mutex_destroy(&monitor->mutex);
}

pd_monitor *pd_monitor_enter(pd_monitor *monitor)
{
    pthread_mutex_lock(&monitor->mutex);
    return monitor;
}

void pd_monitor_leave(pd_monitor **monitor)
{
    pthread_mutex_unlock(&(*monitor)->mutex);
}

void pd_monitor_wait(pd_monitor *monitor)
{
    pthread_cond_wait(&monitor->changed, &monitor->mutex);
}

void pd_monitor_wait_until(pd_monitor *monitor, int64_t deadline_ms)
{
    struct timespec deadline = pd_timespec_from_ms(deadline_ms);
    pthread_cond_clockwait(&monitor->changed, &monitor->mutex, CLOCK_MONOTONIC, &deadline);
}

void pd_monitor_notify(pd_monitor *monitor)
{
    pthread_cond_broadcast(&monitor->changed);
}
