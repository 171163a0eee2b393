#include "services/scheduler/api/operate.h"

#include "common/audit/event.h"
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/trail.rpc.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/operations/driver.h"
#include "services/scheduler/store/idempotency.h"
#include "services/scheduler/store/outcomes.h"

#define RETRY_MS 50
/* After a restart of the scheduler or NATS, the next heartbeats are this near. */
#define HEARTBEAT_WAIT_MS 5000
#define BUSY_WAIT_MS 600000

struct admission {
    struct call *call;
    operation_planner *plan;
    pd_arena arena; /* of one attempt, since a long wait makes many */
    struct idempotency idempotency;
    struct sandbox sandbox;
    operation_record *operation;
    enum { BEGUN, JOINED, ENDED } progress;
};

/* Sets `operation` if an earlier call with this key is under way or has succeeded. */
static int find_earlier(pd_db_transaction *transaction, struct admission *admission, pd_error *err)
{
    pd_arena *arena = admission->call->arena;
    operation_record *reference =
        pd_message_new(arena, &paddock__internal__v1__operation__descriptor);
    operation_record *ended = NULL;
    bool found;
    if (idempotency_find(transaction, &admission->idempotency, &found, &reference->base, arena,
                         err) < 0 ||
        (found && outcomes_find(transaction, reference->id, &ended, arena, err) < 0))
        return -1;
    admission->progress = ended ? ENDED : JOINED;
    admission->operation = ended ? ended : reference;
    if (!found || (ended && ended->outcome->code != PD_OK))
        admission->operation = NULL;
    return 0;
}

static int admit(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct admission *admission = user;
    if (find_earlier(transaction, admission, err) < 0)
        return -1;
    if (admission->operation)
        return 0;
    operation_record *operation = admission->operation =
        admission->plan(transaction, admission->call, &admission->sandbox, err);
    if (!operation)
        return -1;
    admission->progress = operation->outcome->immediate ? ENDED : BEGUN;
    if (admission->progress == ENDED) {
        outcomes_save(transaction, operation);
    } else {
        /* The caller learns nothing before the operation's last commit, which flushes this too. */
        pd_db_commit_lazily(transaction);
        sandboxes_save(transaction, &admission->sandbox);
    }
    idempotency_record(transaction, &admission->idempotency,
                       &operation_reference(operation, admission->call->arena)->base);
    return 0;
}

static int64_t patience_ms(const pd_error *refusal)
{
    if (pd_error_is(refusal, PD_REASON_SANDBOX_BUSY))
        return BUSY_WAIT_MS;
    return refusal->code == PD_UNAVAILABLE && pd_error_is(refusal, PD_REASON_NO_CAPACITY)
               ? HEARTBEAT_WAIT_MS
               : 0;
}

static int admit_in_turn(struct admission *admission, pd_error *err)
{
    struct call *call = admission->call;
    pd_arena *lasting = call->arena;
    for (int64_t begin_ms = pd_monotonic_ms();; pd_sleep_ms(RETRY_MS)) {
        call->arena = &admission->arena;
        int result = pd_db_transact(call->scheduler->db, admit, admission, err);
        call->arena = lasting;
        if (result == 0)
            return 0;
        pd_arena_done(&admission->arena);
        if (call->scheduler->stopping)
            return pd_fail(err, PD_UNAVAILABLE, "the scheduler is stopping; try again");
        if (pd_monotonic_ms() >= PD_MIN(call->deadline_ms, begin_ms + patience_ms(err)))
            return -1;
    }
}

static operation_record *see_through(struct admission *admission, pd_error *err)
{
    struct call *call = admission->call;
    operation_record *ended = admission->operation;
    if (admission->progress == ENDED)
        relay_notify(call->scheduler->relay);
    if (admission->progress == BEGUN && driver_run(call->scheduler, &admission->sandbox,
                                                   call->deadline_ms, &ended, call->arena, err) < 0)
        return NULL;
    if (admission->progress == JOINED &&
        driver_await(call->scheduler, admission->operation, call->deadline_ms, &ended, call->arena,
                     err) < 0)
        return NULL;
    return operation_check_outcome(ended, err) < 0 ? NULL
                                                   : pd_message_copy(call->arena, &ended->base);
}

operation_record *operate(struct call *call, operation_planner *plan, pd_error *err)
{
    struct scheduler *scheduler = call->scheduler;
    struct admission admission = {call, plan};
    scoped_seat struct seat seat = {0};
    if (idempotency_init(&admission.idempotency, &scheduler->secret, &call->caller,
                         call->is_personal, call->request, err) < 0 ||
        workers_take_seat(scheduler->workers, call->caller.tenant_id, &seat, err) < 0 ||
        admit_in_turn(&admission, err) < 0)
        return NULL;
    operation_record *ended = see_through(&admission, err);
    pd_arena_done(&admission.arena);
    return ended;
}

operation_record *operate_call(pd_rpc_context *context, const void *request,
                               operation_planner *plan, pd_error *err)
{
    struct call call;
    return call_begin(&call, context, request, NULL, err) < 0 ? NULL : operate(&call, plan, err);
}

int operate_lock_free(pd_db_transaction *transaction, const struct call *call, const char *id,
                      struct sandbox *sandbox, pd_error *err)
{
    if (call_lock_sandbox(transaction, call, id, LIVE_ONLY, sandbox, err) < 0)
        return -1;
    return operation_check_free(sandbox, err);
}

int operate_find_event(struct call *call, const char *sandbox_id, const Paddock__V1__Point *point,
                       pd_error *err)
{
    if (!point || point->by_case != PADDOCK__V1__POINT__BY_BEFORE_EVENT)
        return 0;
    Paddock__Internal__V1__GetAuditRecordRequest request =
        PADDOCK__INTERNAL__V1__GET_AUDIT_RECORD_REQUEST__INIT;
    request.tenant_id = (char *)call->caller.tenant_id;
    request.position = point->before_event;
    Paddock__Internal__V1__GetAuditRecordResponse *found = NULL;
    if (pd_call_get_audit_record(call->scheduler->governor, &(pd_rpc_options){0}, &request,
                                 call->arena, &found, err) < 0 &&
        err->code != PD_NOT_FOUND)
        return pd_wrap(err, "cannot read the audit log");
    call->event = found && found->record ? found->record->event : NULL;
    if (call->event && !pd_text_equal(call->event->sandbox_id, sandbox_id))
        call->event = NULL;
    return 0;
}

/* What the audit log has is told only to a caller that the sandbox is open to. */
static int lock_before_event(pd_db_transaction *transaction, const struct call *call,
                             const struct sandbox *sandbox, uint64_t position,
                             struct snapshot *snapshot, pd_error *err)
{
    const pd_audit_event *event = call->event;
    if (!event || !event->time)
        return pd_fail_reason(
            err, PD_NOT_FOUND, PD_REASON_AUDIT_RECORD_NOT_FOUND,
            "sandbox %s has no event %ju in the audit log; it may have expired or "
            "been purged",
            sandbox->id, (uintmax_t)position);
    const char *own_id =
        event->kind == PD_AUDIT_KIND(COMMAND)
            ? pd_string_map_get(PD_STRING_MAP(event, details), PD_AUDIT_SNAPSHOT_DETAIL)
            : NULL;
    return snapshots_lock_before(transaction, sandbox->id, pd_timestamp_us(event->time),
                                 own_id ? own_id : "", snapshot, call->arena, err);
}

int operate_lock_point(pd_db_transaction *transaction, const struct call *call,
                       const struct sandbox *sandbox, const Paddock__V1__Point *point,
                       struct snapshot *snapshot, pd_error *err)
{
    if (!point || point->by_case == PADDOCK__V1__POINT__BY__NOT_SET)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "give a snapshot, a time or an event to go back to");
    if (point->by_case == PADDOCK__V1__POINT__BY_BEFORE_EVENT)
        return lock_before_event(transaction, call, sandbox, point->before_event, snapshot, err);
    if (point->by_case == PADDOCK__V1__POINT__BY_TIME)
        return snapshots_lock_at(transaction, sandbox->id, pd_timestamp_us(point->time), snapshot,
                                 call->arena, err);
    if (snapshots_lock(transaction, sandbox->tenant_id, point->snapshot, snapshot, call->arena,
                       err) < 0)
        return -1;
    if (!snapshot_is_in_history(snapshot, sandbox))
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_SNAPSHOT_NOT_FOUND,
                              "snapshot %s is of sandbox %s, and not in the history of %s",
                              snapshot->id, snapshot->sandbox_id, sandbox->id);
    return 0;
}

int operate_plan_create(pd_db_transaction *transaction, const struct call *call,
                        struct sandbox *sandbox, const struct snapshot *source, pd_error *err)
{
    if (source) {
        sandbox->operation->start->snapshot_id = (char *)source->id;
        sandbox->operation->start->boot = source->disk_only;
    }
    if (record_placement(transaction, call->scheduler->roster, &sandbox, 1, source, call->arena,
                         err) < 0)
        return -1;
    return sandboxes_move(transaction, sandbox, &(struct move){MOVE_CREATE}, err);
}

void operate_plan_restore(operation_record *operation, const struct snapshot *source,
                          bool disk_only, pd_arena *arena)
{
    operation->start->snapshot_id = (char *)source->id;
    operation->start->boot = disk_only || source->disk_only;
    operation->start->shape = shape_describe(source->shape, arena);
}
