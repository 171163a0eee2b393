#include "tests/unit/credentials/clock.h"

#include <stdlib.h>

struct pd_timer {
    pd_list link; /* while it runs */
    int64_t due_ms;
    pd_callback *callback;
    void *user;
};

static int64_t now_ms = 1000000;
static pd_list running = {&running, &running};

/* The names by which the linker's --wrap knows them. */
int64_t fake_now(void) __asm__("__wrap_pd_monotonic_ms");
pd_timer *fake_timer_new(pd_loop *loop, pd_callback *callback,
                         void *user) __asm__("__wrap_pd_timer_new");
void fake_timer_start(pd_timer *timer, int64_t delay_ms) __asm__("__wrap_pd_timer_start");
void fake_timer_stop(pd_timer *timer) __asm__("__wrap_pd_timer_stop");
void fake_timer_free(pd_timer *timer) __asm__("__wrap_pd_timer_free");

int64_t fake_now(void)
{
    return now_ms;
}

pd_timer *fake_timer_new(pd_loop *loop, pd_callback *callback, void *user)
{
    (void)loop;
    pd_timer *timer = pd_new(pd_timer);
    *timer = (pd_timer){.callback = callback, .user = user};
    pd_list_init(&timer->link);
    return timer;
}

void fake_timer_start(pd_timer *timer, int64_t delay_ms)
{
    pd_list_remove(&timer->link);
    pd_list_append(&running, &timer->link);
    timer->due_ms = now_ms + delay_ms;
}

void fake_timer_stop(pd_timer *timer)
{
    pd_list_remove(&timer->link);
}

void fake_timer_free(pd_timer *timer)
{
    if (timer)
        pd_list_remove(&timer->link);
    free(timer);
}

void settle(pd_loop *loop)
{
    for (int turn = 0; turn < 4; turn++)
        uv_run(pd_loop_uv(loop), UV_RUN_NOWAIT);
}

static pd_timer *next_due(int64_t until_ms)
{
    pd_timer *first = NULL;
    PD_LIST_EACH (node, &running) {
        pd_timer *timer = PD_CONTAINER(node, pd_timer, link);
        if (timer->due_ms <= until_ms && (!first || timer->due_ms < first->due_ms))
            first = timer;
    }
    return first;
}

void pass_time(pd_loop *loop, int64_t milliseconds)
{
    int64_t until_ms = now_ms + milliseconds;
    settle(loop);
    for (pd_timer *timer; (timer = next_due(until_ms)); settle(loop)) {
        now_ms = PD_MAX(now_ms, timer->due_ms);
        pd_list_remove(&timer->link);
        timer->callback(timer->user);
    }
    now_ms = until_ms;
}
