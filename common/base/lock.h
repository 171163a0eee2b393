/* A mutex with its condition, for state that threads share. */
#pragma once

#include <pthread.h>
#include <stdint.h>

#include "common/base/memory.h"

typedef struct pd_monitor {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
} pd_monitor;

void pd_monitor_init(pd_monitor *monitor);
void pd_monitor_done(pd_monitor *monitor);

/* Holds the lock until the end of the scope. */
#define PD_LOCK(monitor)                                                                           \
    pd_cleanup(pd_monitor_leave) __attribute__((unused)) pd_monitor *pd_locked =                   \
        pd_monitor_enter(monitor)

pd_monitor *pd_monitor_enter(pd_monitor *monitor);
void pd_monitor_leave(pd_monitor **monitor);

/* Under the lock. A wait may end early, so test the state in a loop. */
void pd_monitor_wait(pd_monitor *monitor);
/* `deadline_ms` is on pd_monotonic_ms. */
void pd_monitor_wait_until(pd_monitor *monitor, int64_t deadline_ms);
/* Wakes every waiter. */
void pd_monitor_notify(pd_monitor *monitor);
