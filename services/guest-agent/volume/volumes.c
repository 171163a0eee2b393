/* The call from the host: its beginning, and the holds before snapshots. */
#include "services/guest-agent/volume/volumes.h"

#include <stdlib.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "services/guest-agent/volume/intake.h"
#include "services/guest-agent/volume/mounts.h"
#include "services/guest-agent/volume/queue.h"

#define HOST_STEP(name) PADDOCK__INTERNAL__V1__RELAY_VOLUMES_REQUEST__STEP_##name
#define GUEST_STEP(name) PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__STEP_##name

typedef Paddock__Internal__V1__RelayVolumesRequest__Begin host_begin;

static void tell_host(struct volumes *all, const guest_message *message)
{
    if (all->stream)
        pd_stream_send(all->stream, &message->base);
}

/* The kernel sends mapped pages a few at a time, the next as the last are answered. */
static void drain(struct volumes *all)
{
    bool read_all = true;
    PD_LIST_EACH (node, &all->mounts)
        read_all &= intake_read(mount_at(node));
    queue_seal(all);
    if (!read_all) {
        pd_task_schedule(&all->advance);
    } else if (!queue_has_changes(all)) {
        all->flow = FLOW_HELD;
        guest_message message = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__INIT;
        message.step_case = GUEST_STEP(DRAINED);
        message.drained = all->hold_round;
        tell_host(all, &message);
    }
}

static void advance(void *user)
{
    struct volumes *all = user;
    if (all->flow == FLOW_DRAINING)
        drain(all);
    if (intake_is_full(all))
        queue_seal(all);
    queue_advance(all);
    PD_LIST_EACH (node, &all->mounts) {
        struct mount *mount = mount_at(node);
        if (mount->watch)
            pd_watch_want(mount->watch, mount->retired || !intake_is_full(all), false);
    }
}

static void begin_draining(struct volumes *all)
{
    if (all->flow == FLOW_SYNCING)
        all->flow = FLOW_DRAINING;
    pd_task_schedule(&all->advance);
}

static void proceed(struct volumes *all)
{
    all->flow = FLOW_OPEN;
    all->held_last = false;
    intake_unpark(all);
}

/* The sync comes first, since a write that is kept waiting may have a page locked. */
static void hold(struct volumes *all, const Paddock__Internal__V1__RelayVolumesRequest__Hold *asked)
{
    proceed(all);
    all->flow = FLOW_SYNCING;
    all->hold_round = asked->round;
    all->held_last = asked->last;
    mounts_sync(all);
    mounts_await(all, begin_draining, true);
}

static void wake(void *user)
{
    struct volumes *all = user;
    pd_task_schedule(&all->advance);
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        host_message *message;
        pd_stream_event event = pd_stream_receive(
            all->stream, &paddock__internal__v1__relay_volumes_request__descriptor, &arena,
            &message);
        if (event == PD_STREAM_WAIT)
            return;
        if (event != PD_STREAM_MESSAGE) {
            pd_stream_close(pd_take(all->stream), NULL);
            return;
        }
        if (message->step_case == HOST_STEP(ANSWER))
            queue_take_answer(all, message->answer);
        else if (message->step_case == HOST_STEP(HOLD))
            hold(all, message->hold);
        else if (message->step_case == HOST_STEP(PROCEED))
            proceed(all);
    }
}

static enum lineage lineage_of(const struct volumes *all, const host_begin *begin)
{
    if (!pd_text_equal(all->sandbox_id, begin->sandbox_id))
        return LINEAGE_DIVERGED;
    if (begin->generation == all->generation)
        return LINEAGE_SAME;
    return all->held_last && begin->generation == all->generation + 1 ? LINEAGE_RESUMED
                                                                      : LINEAGE_DIVERGED;
}

static void tell_mounted(struct volumes *all)
{
    Paddock__Internal__V1__RelayVolumesResponse__Mounted mounted =
        PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__MOUNTED__INIT;
    if (all->failure.code != PD_OK)
        mounted.failure = all->failure.message;
    guest_message message = PADDOCK__INTERNAL__V1__RELAY_VOLUMES_RESPONSE__INIT;
    message.step_case = GUEST_STEP(MOUNTED);
    message.mounted = &mounted;
    tell_host(all, &message);
}

void volumes_serve(struct volumes *all, pd_stream *stream, const host_message *first)
{
    const host_begin *begin = first->step_case == HOST_STEP(BEGIN) ? first->begin : NULL;
    if (!begin || begin->n_mounts > PD_MOUNTS_MAX) {
        pd_stream_close(stream, &(pd_error){PD_INVALID_ARGUMENT, "",
                                            "the call must begin with "
                                            "at most 16 mounts"});
        return;
    }
    pd_stream_cancel(all->stream);
    all->stream = stream;
    all->call_number++;
    enum lineage lineage = lineage_of(all, begin);
    free(all->sandbox_id);
    all->sandbox_id = pd_strdup(begin->sandbox_id);
    all->generation = begin->generation;
    /* Odd, so that no id is 0. */
    pd_random_bytes(&all->salt, sizeof all->salt);
    all->salt |= 1;

    if (lineage == LINEAGE_DIVERGED)
        queue_disown(all);
    queue_rewind(all);
    mounts_arrange(all, begin->mounts, begin->n_mounts, lineage);
    proceed(all);
    mounts_await(all, tell_mounted, false);
    pd_stream_watch(stream, wake, all);
}

struct volumes *volumes_new(pd_loop *loop)
{
    struct volumes *all = pd_new(struct volumes);
    all->loop = loop;
    all->thread = pd_pool_new(loop, 1);
    pd_list_init(&all->mounts);
    pd_list_init(&all->queue);
    pd_list_init(&all->parked);
    pd_task_init(&all->advance, loop, advance, all);
    all->linger = pd_timer_new(loop, queue_seal, all);
    all->kill_check = pd_timer_new(loop, intake_check_kills, all);
    return all;
}

bool volumes_any(const struct volumes *all)
{
    return !pd_list_empty(&all->mounts);
}
