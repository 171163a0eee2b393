#include "services/host-worker/worker/turnstile.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/list.h"
#include "common/base/lock.h"
#include "common/base/text.h"

struct turnstile {
    unsigned width;
    int64_t patience_ms;
    pd_monitor monitor;
    pd_list waiting; /* by round */
    uint64_t round;
    pd_list inside; /* those that still count, oldest first */
    unsigned inside_count;
};

struct passage {
    pd_list link;
    turnstile *gate;
    const char *tenant_id; /* while it waits */
    uint64_t round;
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

/* Under the lock, as are the next two. */
static void stop_counting(passage *own)
{
    own->gate->inside_count -= !pd_list_empty(&own->link);
    pd_list_remove(&own->link);
}

/* Each round has one passage of each tenant that waits. */
static void line_up(turnstile *self, passage *own)
{
    own->round = self->round;
    PD_LIST_EACH (node, &self->waiting) {
        const passage *other = PD_CONTAINER(node, passage, link);
        if (pd_text_equal(other->tenant_id, own->tenant_id))
            own->round = other->round + 1;
    }
    pd_list *behind = self->waiting.next;
    while (behind != &self->waiting && PD_CONTAINER(behind, passage, link)->round <= own->round)
        behind = behind->next;
    pd_list_append(behind, &own->link);
}

static void await_turn(turnstile *self, const passage *own)
{
    while (self->waiting.next != &own->link || self->inside_count == self->width) {
        if (self->waiting.next != &own->link) {
            pd_monitor_wait(&self->monitor);
            continue;
        }
        passage *oldest = PD_CONTAINER(self->inside.next, passage, link);
        if (pd_monotonic_ms() >= oldest->lapse_ms)
            stop_counting(oldest);
        else
            pd_monitor_wait_until(&self->monitor, oldest->lapse_ms);
    }
}

passage *turnstile_enter(turnstile *self, const char *tenant_id)
{
    passage *own = pd_new(passage);
    *own = (passage){.gate = self, .tenant_id = tenant_id};
    PD_LOCK(&self->monitor);
    line_up(self, own);
    await_turn(self, own);
    pd_list_remove(&own->link);
    pd_list_append(&self->inside, &own->link);
    self->inside_count++;
    self->round = own->round;
    own->lapse_ms = pd_monotonic_ms() + self->patience_ms;
    pd_monitor_notify(&self->monitor);
    return own;
}

size_t turnstile_waiting(turnstile *self)
{
    PD_LOCK(&self->monitor);
    size_t count = 0;
    PD_LIST_EACH (node, &self->waiting)
        count++;
    return count;
}

void passage_end(passage *own)
{
    PD_LOCK(&own->gate->monitor);
    stop_counting(own);
    pd_monitor_notify(&own->gate->monitor);
    free(own);
}
