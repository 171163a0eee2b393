#include "services/scheduler/policy/operation.h"

#include "common/base/reason.h"
#include "common/message/message.h"

#define FIRST_BACKOFF (2 * US_PER_SECOND)
#define MAX_BACKOFF_DOUBLINGS 7
#define QUOTA_BACKOFF (60 * US_PER_SECOND)

static operation_record *operation_new(const char *sandbox_id, pd_arena *arena)
{
    operation_record *operation =
        pd_message_new(arena, &paddock__internal__v1__operation__descriptor);
    operation->id = new_id(arena);
    operation->sandbox_id = (char *)sandbox_id;
    operation->awaited = true;
    operation->save = pd_message_new(arena, &paddock__internal__v1__operation__save__descriptor);
    operation->start = pd_message_new(arena, &paddock__internal__v1__operation__start__descriptor);
    operation->outcome =
        pd_message_new(arena, &paddock__internal__v1__operation__outcome__descriptor);
    return operation;
}

operation_record *operation_immediate(const struct sandbox *sandbox, pd_arena *arena)
{
    operation_record *operation = operation_new(sandbox->id, arena);
    operation->outcome->sandbox = sandbox_describe(sandbox, arena);
    operation->outcome->immediate = true;
    return operation;
}

operation_record *operation_reference(const operation_record *operation, pd_arena *arena)
{
    operation_record *reference = pd_message_new(arena, operation->base.descriptor);
    reference->id = operation->id;
    reference->sandbox_id = operation->sandbox_id;
    return reference;
}

int operation_check_free(const struct sandbox *sandbox, pd_error *err)
{
    if (sandbox->operation)
        return pd_fail_reason(err, PD_ABORTED, PD_REASON_SANDBOX_BUSY,
                              "sandbox %s is still being started or saved; try again", sandbox->id);
    return 0;
}

operation_record *operation_begin(struct sandbox *sandbox, operation_kind kind, int64_t now,
                                  pd_arena *arena)
{
    pd_assert(!sandbox->operation);
    operation_record *operation = sandbox->operation = operation_new(sandbox->id, arena);
    operation->kind = kind;
    operation->step = kind == OPERATION_RELEASE ? STEP_RELEASE : STEP_PLACE;
    operation->start->shape = shape_describe(sandbox->shape, arena);
    operation->start->previous_shape = operation->start->shape;
    operation->start->timeout_ms = sandbox->timeout_ms;
    sandbox->claim = operation->id;
    sandbox->claim_time = now;
    return operation;
}

void operation_plan_save(operation_record *operation, snapshot_kind kind, bool disk_only)
{
    operation->step = STEP_SAVE;
    operation->save->kind = kind;
    operation->save->disk_only = disk_only;
}

bool operation_is_at(const struct sandbox *sandbox, operation_step step)
{
    return sandbox->operation && sandbox->operation->step == step;
}

bool operation_holds_vm(const operation_record *operation)
{
    if (operation->kind == OPERATION_MOVE)
        return operation->save->kind == SNAPSHOT_PAUSE;
    return operation->kind == OPERATION_PAUSE || operation->kind == OPERATION_ROLLBACK;
}

bool operation_wakes(const struct sandbox *sandbox)
{
    const operation_record *operation = sandbox->operation;
    if (operation && (operation->kind == OPERATION_RESUME || operation->kind == OPERATION_ROLLBACK))
        return true;
    if (operation && operation->kind == OPERATION_MOVE)
        return operation_holds_vm(operation);
    if (!sandbox->lifecycle->wake_on_access)
        return false;
    if (operation && operation->kind == OPERATION_PAUSE)
        return !operation->save->disk_only;
    return sandbox->state == SANDBOX_PAUSED && !sandbox->paused_disk_only;
}

void operation_note_saved(struct sandbox *sandbox, const struct snapshot *snapshot)
{
    sandbox->last_snapshot_id = snapshot->id;
    sandbox->setbacks = 0;
    sandbox->retry_time = 0;
    if (!snapshot->disk_only) {
        sandbox->head_id = snapshot->id;
        sandbox->snapshot_time = snapshot->create_time;
    }
    /* Its timeout may have been set since the rollback began, and the pause will drop it. */
    if (sandbox->operation->kind == OPERATION_ROLLBACK) {
        sandbox->operation->start->deadline = sandbox->expire_time;
        sandbox->operation->start->timeout_ms = NO_TIMEOUT;
    }
    if (operation_holds_vm(sandbox->operation)) {
        sandbox->pause_snapshot_id = snapshot->id;
        sandbox->paused_disk_only = snapshot->disk_only;
    }
}

void operation_note_setback(struct sandbox *sandbox, int64_t now)
{
    sandbox->retry_time = now + (FIRST_BACKOFF << PD_MIN(sandbox->setbacks, MAX_BACKOFF_DOUBLINGS));
    sandbox->setbacks++;
}

void operation_note_refusal(struct sandbox *sandbox, int64_t now)
{
    sandbox->retry_time = now + QUOTA_BACKOFF;
    sandbox->setbacks = 0;
}

struct move operation_start_move(const operation_record *operation, int64_t now)
{
    const start_plan *start = operation->start;
    struct move move = {MOVE_START, operation->cause, start->deadline};
    if (operation->kind == OPERATION_RESUME)
        move.kind = MOVE_RESUME;
    if (operation->kind == OPERATION_ROLLBACK)
        move.kind = MOVE_ROLL_BACK;
    /* The timeout counts from here, so that a slow start does not use it up. */
    if (!move.deadline)
        move.deadline = lifecycle_deadline(start->timeout_ms, now);
    return move;
}

bool operation_may_start_elsewhere(const pd_error *failure)
{
    return failure->code == PD_UNAVAILABLE || pd_error_is(failure, PD_REASON_NO_CAPACITY) ||
           pd_error_is(failure, PD_REASON_MEMORY_NOT_LOADABLE) ||
           pd_error_is(failure, PD_REASON_TEMPLATE_STARTING);
}

int operation_check_outcome(const operation_record *operation, pd_error *err)
{
    const operation_outcome *outcome = operation->outcome;
    if (outcome->code == PD_OK)
        return 0;
    return pd_fail_reason(err, pd_code_from_number(outcome->code), outcome->reason, "%s",
                          outcome->message);
}
