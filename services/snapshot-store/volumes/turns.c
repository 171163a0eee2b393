#include "services/snapshot-store/volumes/turns.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"

/* One has the row, and the next is ready to take it. */
enum { AT_ONCE = 2, WAIT_MS = 30000 };

struct turns {
    pd_monitor monitor;
    pd_list queue;
};

struct turns *turns_new(void)
{
    struct turns *turns = pd_new(struct turns);
    pd_monitor_init(&turns->monitor);
    pd_list_init(&turns->queue);
    return turns;
}

void turns_free(struct turns *turns)
{
    pd_monitor_done(&turns->monitor);
    free(turns);
}

static size_t count_ahead(const struct turn *turn)
{
    size_t count = 0;
    for (pd_list *node = turn->turns->queue.next; node != &turn->link; node = node->next)
        count += PD_CONTAINER(node, struct turn, link)->volume == turn->volume;
    return count;
}

int turn_await(struct turn *turn, struct turns *turns, int64_t volume, pd_error *err)
{
    const int64_t deadline_ms = pd_monotonic_ms() + WAIT_MS;
    *turn = (struct turn){.turns = turns, .volume = volume};
    PD_LOCK(&turns->monitor);
    pd_list_append(&turns->queue, &turn->link);
    while (count_ahead(turn) >= AT_ONCE) {
        if (pd_monotonic_ms() >= deadline_ms)
            return pd_fail(err, PD_UNAVAILABLE, "the volume is busy with other changes; try again");
        pd_monitor_wait_until(&turns->monitor, deadline_ms);
    }
    return 0;
}

void turn_end(struct turn *turn)
{
    PD_LOCK(&turn->turns->monitor);
    pd_list_remove(&turn->link);
    pd_monitor_notify(&turn->turns->monitor);
}

size_t turns_count(struct turns *turns)
{
    PD_LOCK(&turns->monitor);
    size_t count = 0;
    PD_LIST_EACH (node, &turns->queue)
        count++;
    return count;
}
