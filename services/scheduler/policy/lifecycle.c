#include "services/scheduler/policy/lifecycle.h"

#include "common/message/message.h"
#include "common/message/time.h"

#define FROM(state) (1U << (state))

static const struct {
    unsigned from;
    sandbox_state to;
    Paddock__V1__EventType event;
} moves[] = {
    [MOVE_CREATE] = {FROM(SANDBOX_NONE), SANDBOX_STARTING,
                     PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_CREATED},
    [MOVE_START] = {FROM(SANDBOX_STARTING), SANDBOX_RUNNING,
                    PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_STARTED},
    [MOVE_SET_DEADLINE] = {FROM(SANDBOX_RUNNING), SANDBOX_RUNNING,
                           PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_TIMEOUT_CHANGED},
    [MOVE_FAIL] = {FROM(SANDBOX_STARTING) | FROM(SANDBOX_RUNNING), SANDBOX_FAILED,
                   PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_FAILED},
    [MOVE_DELETE] = {FROM(SANDBOX_STARTING) | FROM(SANDBOX_RUNNING) | FROM(SANDBOX_FAILED),
                     SANDBOX_DELETED, PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_DELETED},
};

int lifecycle_apply(struct sandbox *sandbox, const struct move *move, int64_t now, pd_error *err)
{
    if (sandbox->state == SANDBOX_DELETED)
        return sandbox_fail_not_found(sandbox->id, err);
    if (!(moves[move->kind].from & FROM(sandbox->state)))
        return sandbox_fail_not_running(sandbox, err);

    /* The timeout counts from the end of the start, so that a slow start does not use it up. */
    if (sandbox->state == SANDBOX_STARTING)
        sandbox->expire_time = lifecycle_deadline(sandbox->timeout_ms, now);
    switch (move->kind) {
    case MOVE_CREATE:
        sandbox->create_time = now;
        sandbox->generation = 1;
        sandbox->failure = "";
        break;
    case MOVE_START:
        sandbox->start_time = now;
        sandbox->pooled = move->pooled;
        break;
    case MOVE_SET_DEADLINE:
        sandbox->expire_time = move->deadline;
        break;
    case MOVE_FAIL:
        sandbox->failure = move->cause;
        break;
    case MOVE_DELETE:
        break;
    }
    sandbox->state = moves[move->kind].to;
    sandbox->update_time = now;
    sandbox->revision++;
    return 0;
}

Paddock__V1__Event *lifecycle_event(const struct sandbox *sandbox, const struct move *move,
                                    pd_arena *arena)
{
    Paddock__V1__Event *event = pd_message_new(arena, &paddock__v1__event__descriptor);
    event->type = moves[move->kind].event;
    event->time = pd_timestamp_new(arena, sandbox->update_time);
    event->sandbox = sandbox_describe(sandbox, arena);
    if (move->cause)
        event->detail = (char *)move->cause;
    return event;
}

int64_t lifecycle_deadline(int64_t timeout_ms, int64_t now)
{
    return timeout_ms == NO_TIMEOUT ? 0 : now + timeout_ms * US_PER_MS;
}

int64_t lifecycle_extended_deadline(const struct sandbox *sandbox, int64_t min_timeout_ms,
                                    int64_t now)
{
    int64_t wanted = lifecycle_deadline(min_timeout_ms, now);
    return sandbox->expire_time ? PD_MAX(sandbox->expire_time, wanted) : 0;
}

bool lifecycle_start_failed(const struct sandbox *sandbox)
{
    return sandbox->state != SANDBOX_STARTING && !sandbox->start_time;
}

struct sandbox lifecycle_as_started(const struct sandbox *sandbox)
{
    struct sandbox started = *sandbox;
    started.state = SANDBOX_RUNNING;
    started.failure = "";
    started.expire_time = lifecycle_deadline(sandbox->timeout_ms, sandbox->start_time);
    return started;
}
