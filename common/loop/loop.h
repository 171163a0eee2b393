/* The event loop on which streams run: libuv, with deferred tasks and posts from other threads.
 *
 * Only pd_loop_post, pd_loop_call and pd_loop_stop may be called from another thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

#include "common/base/list.h"

typedef struct pd_loop pd_loop;
typedef void pd_callback(void *user);

pd_loop *pd_loop_new(void);
/* Runs what is still queued, then frees the loop. Every handle on it must have been closed. */
void pd_loop_free(pd_loop *loop);
PD_DEFINE_CLEANUP(pd_loop, pd_loop_free)

uv_loop_t *pd_loop_uv(pd_loop *loop);

/* Runs until pd_loop_stop. It can be run again. */
void pd_loop_run(pd_loop *loop);
void pd_loop_stop(pd_loop *loop);
/* Waits for something to happen and handles it. For tests and for shutting down. */
void pd_loop_turn(pd_loop *loop);

/* Has the loop call `callback` soon. Posts from one thread run in order. */
void pd_loop_post(pd_loop *loop, pd_callback *callback, void *user);
/* The same, but waits until it has run. Not for the loop's own thread. */
void pd_loop_call(pd_loop *loop, pd_callback *callback, void *user);

/* A callback that runs once after the current one returns, however often it is scheduled. */
typedef struct pd_task {
    pd_list link;
    pd_loop *loop;
    pd_callback *callback;
    void *user;
} pd_task;

void pd_task_init(pd_task *task, pd_loop *loop, pd_callback *callback, void *user);
void pd_task_schedule(pd_task *task);
/* Call it before the task's memory goes. */
void pd_task_cancel(pd_task *task);

/* Timers and watches may be freed at any time, also in their own callback, and never fire after. */
typedef struct pd_timer pd_timer;

pd_timer *pd_timer_new(pd_loop *loop, pd_callback *callback, void *user);
/* Fires once after `delay_ms`. Starting it again replaces the delay. */
void pd_timer_start(pd_timer *timer, int64_t delay_ms);
void pd_timer_stop(pd_timer *timer);
void pd_timer_free(pd_timer *timer);

/* Readiness of a descriptor, which it makes non-blocking. Free it before closing the descriptor. */
typedef struct pd_watch pd_watch;

pd_watch *pd_watch_new(pd_loop *loop, int fd, pd_callback *callback, void *user, pd_error *err);
/* Level-triggered. A hang-up or an error counts as ready for whatever is wanted. */
void pd_watch_want(pd_watch *watch, bool read, bool write);
void pd_watch_free(pd_watch *watch);
