#include "services/scheduler/policy/lifecycle.h"

#include "common/message/message.h"
#include "common/message/time.h"

#define FROM(state) (1U << (state))
#define EVENT(type) PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_##type
#define UNCHANGED SANDBOX_NONE

static const struct {
    unsigned from;
    sandbox_state to;
    Paddock__V1__EventType event;
} moves[] = {
    [MOVE_CREATE] = {FROM(SANDBOX_NONE), SANDBOX_STARTING, EVENT(CREATED)},
    [MOVE_START] = {FROM(SANDBOX_STARTING), SANDBOX_RUNNING, EVENT(STARTED)},
    [MOVE_SET_DEADLINE] = {FROM(SANDBOX_RUNNING), SANDBOX_RUNNING, EVENT(TIMEOUT_CHANGED)},
    [MOVE_SNAPSHOT] = {FROM(SANDBOX_RUNNING) | FROM(SANDBOX_PAUSED), UNCHANGED,
                       EVENT(SNAPSHOT_CREATED)},
    [MOVE_PAUSE] = {FROM(SANDBOX_RUNNING), SANDBOX_PAUSED, EVENT(PAUSED)},
    [MOVE_RESUME] = {FROM(SANDBOX_PAUSED), SANDBOX_RUNNING, EVENT(RESUMED)},
    [MOVE_RECOVER] = {FROM(SANDBOX_PAUSED), SANDBOX_RUNNING, EVENT(RECOVERED)},
    /* A rollback pauses a running sandbox first. */
    [MOVE_ROLL_BACK] = {FROM(SANDBOX_PAUSED) | FROM(SANDBOX_FAILED), SANDBOX_RUNNING,
                        EVENT(ROLLED_BACK)},
    [MOVE_FAIL] = {FROM(SANDBOX_STARTING) | FROM(SANDBOX_RUNNING), SANDBOX_FAILED, EVENT(FAILED)},
    [MOVE_DELETE] = {~FROM(SANDBOX_NONE), SANDBOX_DELETED, EVENT(DELETED)},
};

static void enter(struct sandbox *sandbox, sandbox_state state, const struct move *move)
{
    sandbox->state = state;
    sandbox->failure = state == SANDBOX_FAILED ? move->cause : "";
    sandbox->has_vm &= state == SANDBOX_STARTING || state == SANDBOX_RUNNING;
    if (state == SANDBOX_RUNNING || state == SANDBOX_PAUSED)
        sandbox->expire_time = state == SANDBOX_RUNNING ? move->deadline : 0;
    if (state != SANDBOX_PAUSED) {
        sandbox->pause_snapshot_id = "";
        sandbox->paused_disk_only = false;
    }
}

int lifecycle_apply(struct sandbox *sandbox, const struct move *move, int64_t now, pd_error *err)
{
    if (sandbox->state == SANDBOX_DELETED)
        return sandbox_fail_not_found(sandbox->id, err);
    if (!(moves[move->kind].from & FROM(sandbox->state)))
        return sandbox_fail_not_running(sandbox, err);

    if (move->kind == MOVE_CREATE)
        sandbox->create_time = now;
    if (move->kind == MOVE_FAIL && sandbox->state == SANDBOX_STARTING)
        sandbox->expire_time = lifecycle_deadline(sandbox->timeout_ms, now);
    if (moves[move->kind].to != UNCHANGED)
        enter(sandbox, moves[move->kind].to, move);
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
