#include "services/scheduler/policy/recovery.h"

#include <inttypes.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"

/* With operation_note_setback's doubling, tries are at most 32 s apart. */
#define MAX_COUNTED_TRIES 4

const char *recovery_objection(const struct sandbox *sandbox, const struct snapshot *saved)
{
    if (sandbox->lifecycle->ephemeral)
        return "it is ephemeral";
    if (sandbox->lifecycle->fail_on_host_loss)
        return "it asked not to be recovered";
    return saved && !saved->for_build ? NULL : "it had no snapshot yet";
}

const char *recovery_source_id(const struct sandbox *sandbox)
{
    return *sandbox->head_id ? sandbox->head_id : sandbox->origin_id;
}

static Paddock__V1__Recovery *describe_loss(const struct sandbox *sandbox,
                                            const struct snapshot *kept, pd_arena *arena)
{
    Paddock__V1__Recovery *recovery = pd_message_new(arena, &paddock__v1__recovery__descriptor);
    recovery->host_id = (char *)sandbox->host_id;
    recovery->generation = sandbox->generation;
    recovery->snapshot_id = (char *)kept->id;
    recovery->state_time = pd_timestamp_new(arena, sandbox->snapshot_time);
    recovery->lost_time =
        pd_duration_new(arena, PD_MAX(kept->create_time - sandbox->snapshot_time, 0) / US_PER_MS);
    if (sandbox->expire_time)
        recovery->expire_time = pd_timestamp_new(arena, sandbox->expire_time);
    return recovery;
}

struct snapshot recovery_note_loss(struct sandbox *sandbox, const struct snapshot *saved,
                                   int64_t history_now, pd_arena *arena)
{
    /* A VM that differs from the snapshot that it started from has booted from its disk. */
    bool disk_only = saved->disk_only || !shape_equal(saved->shape, sandbox->shape) ||
                     !pd_text_equal(saved->runtime, sandbox->runtime);
    struct snapshot kept = snapshot_new(sandbox, SNAPSHOT_PAUSE, disk_only, history_now, arena);
    kept.data_id = saved->data_id;
    kept.parent_id = saved->id;
    kept.platform = saved->platform;
    sandbox->recovery = describe_loss(sandbox, &kept, arena);
    sandbox->pause_snapshot_id = sandbox->last_snapshot_id = kept.id;
    sandbox->paused_disk_only = disk_only;
    sandbox->setbacks = 0;
    return kept;
}

/* Whether it is paused in the state that a loss took it back to. */
static bool recovery_is_pending(const struct sandbox *sandbox)
{
    return sandbox->recovery &&
           pd_text_equal(sandbox->recovery->snapshot_id, sandbox->pause_snapshot_id);
}

void recovery_begin_resume(struct sandbox *sandbox, int64_t now, pd_arena *arena)
{
    /* Its claim starts out lapsed, so that the first free thread of any replica takes it. */
    operation_record *operation = operation_begin(sandbox, OPERATION_RESUME, 0, arena);
    operation->awaited = false;
    operation->start->snapshot_id = (char *)sandbox->pause_snapshot_id;
    operation->start->boot = sandbox->paused_disk_only;
    if (recovery_is_pending(sandbox) && sandbox->recovery->expire_time)
        operation->start->deadline = pd_timestamp_us(sandbox->recovery->expire_time);
    sandbox->setbacks = PD_MIN(sandbox->setbacks, MAX_COUNTED_TRIES);
    operation_note_setback(sandbox, now);
}

bool recovery_note_failed_start(struct sandbox *sandbox, const pd_error *failure, pd_arena *arena)
{
    if (sandbox->operation->kind != OPERATION_RESUME)
        return false;
    if (failure->code == PD_DATA_LOSS)
        sandbox->retry_time = 0;
    if (!recovery_is_pending(sandbox))
        return false;
    sandbox->recovery->obstacle = pd_arena_strdup(arena, failure->message);
    return true;
}

bool recovery_note_start(struct sandbox *sandbox, struct move *move, pd_arena *arena)
{
    sandbox->setbacks = 0;
    sandbox->retry_time = 0;
    if (!recovery_is_pending(sandbox))
        return false;
    sandbox->recovery->obstacle = "";
    if (move->kind == MOVE_RESUME) {
        move->kind = MOVE_RECOVER;
        move->cause = pd_arena_format(arena, "%" PRId64 " s were lost with the host %s",
                                      (pd_duration_ms(sandbox->recovery->lost_time) + 999) / 1000,
                                      sandbox->recovery->host_id);
    }
    return true;
}

uint32_t recovery_lost_generation(const struct sandbox *sandbox)
{
    if (sandbox->state == SANDBOX_FAILED)
        return sandbox->generation;
    return sandbox->recovery ? sandbox->recovery->generation : 0;
}
