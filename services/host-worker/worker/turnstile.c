#include "services/host-worker/worker/turnstile.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/lock.h"

struct turnstile {
    unsigned width;
    int64_t patience_ms;
    pd_monitor monitor;
    pd_list waiting;
    pd_list inside; /* those that still count, oldest first */
    unsigned inside_count;
};

struct passage {
    pd_list link;
    turnstile *gate;
    int64_t lapse_ms;
};

turnstile *turnstile_new(unsigned width, int64_t patience_ms)
{
    turnstile *self = pd_new(turnstile);
    *self = (turnstile){width, patience_ms};
    pd_monitor_init(&self->monitor);
    pd_list_init(&self->waiting);
    pd_list_init(&self->inside);
    return self;
}

void turnstile_free(turnstile *self)
{
    if (!self)
        return;
    pd_monitor_done(&self->monitor);
    free(self);
}

/* Under the lock, as is the next. */
static void stop_counting(passage *own)
{
    own->gate->inside_count -= !pd_list_empty(&own->link);
    pd_list_remove(&own->link);
}

static void await_room(turnstile *self)
{
    while (self->inside_count == self->width) {
        passage *oldest = PD_CONTAINER(self->inside.next, passage, link);
        if (pd_monotonic_ms() >= oldest->lapse_ms)
            stop_counting(oldest);
        else
            pd_monitor_wait_until(&self->monitor, oldest->lapse_ms);
    }
}

passage *turnstile_enter(turnstile *self)
{
    passage *own = pd_new(passage);
    own->gate = self;
    PD_LOCK(&self->monitor);
    pd_list_append(&self->waiting, &own->link);
    while (self->waiting.next != &own->link)
        pd_monitor_wait(&self->monitor);
    await_room(self);
    pd_list_remove(&own->link);
    pd_list_append(&self->inside, &own->link);
    self->inside_count++;
    own->lapse_ms = pd_monotonic_ms() + self->patience_ms;
    pd_monitor_notify(&self->monitor);
    return own;
}

void passage_end(passage *own)
{
    PD_LOCK(&own->gate->monitor);
    stop_counting(own);
    pd_monitor_notify(&own->gate->monitor);
    free(own);
}
