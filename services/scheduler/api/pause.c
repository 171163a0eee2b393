/* Pausing a sandbox, and the ways to run it again. */
#include "common/base/clock.h"
#include "services/scheduler/api/budgets.h"
#include "services/scheduler/api/effects.h"
#include "services/scheduler/api/lifecycle.h"
#include "services/scheduler/api/operate.h"

/* Whoever wakes a sandbox gave it no timeout, and needs time to use it. */
#define MIN_WAKE_TIMEOUT_MS 300000

/* One that is stranded would otherwise be resumed. */
static void keep_paused(pd_db_transaction *transaction, struct sandbox *sandbox)
{
    if (!sandbox->retry_time)
        return;
    sandbox->retry_time = 0;
    sandboxes_save(transaction, sandbox);
}

static operation_record *plan_pause(pd_db_transaction *transaction, struct call *call,
                                    struct sandbox *sandbox, pd_error *err)
{
    const Paddock__V1__PauseSandboxRequest *request = call->request;
    if (operate_lock_free(transaction, call, request->sandbox_id, sandbox, err) < 0)
        return NULL;
    if (sandbox->state == SANDBOX_PAUSED) {
        keep_paused(transaction, sandbox);
        return operation_immediate(sandbox, call->arena);
    }
    if (sandbox->state != SANDBOX_RUNNING) {
        sandbox_fail_not_running(sandbox, err);
        return NULL;
    }
    operation_record *operation =
        operation_begin(sandbox, OPERATION_PAUSE, pd_wall_us(), call->arena);
    operation_plan_save(operation, SNAPSHOT_PAUSE, request->disk_only);
    return operation;
}

int pause_sandbox(pd_rpc_context *context, const Paddock__V1__PauseSandboxRequest *request,
                  Paddock__V1__PauseSandboxResponse *response, pd_error *err)
{
    const operation_record *ended = operate_call(context, request, plan_pause, err);
    if (!ended)
        return -1;
    response->sandbox = ended->outcome->sandbox;
    response->already_paused = ended->outcome->immediate;
    return 0;
}

/* Waits for operations that change its state, and not for a mere snapshot. */
static int lock_settled(pd_db_transaction *transaction, const struct call *call, const char *id,
                        struct sandbox *sandbox, pd_error *err)
{
    if (call_lock_sandbox(transaction, call, id, LIVE_ONLY, sandbox, err) < 0)
        return -1;
    if (sandbox->operation && sandbox->operation->kind != OPERATION_SNAPSHOT)
        return operation_check_free(sandbox, err);
    return sandbox->state == SANDBOX_FAILED ? sandbox_fail_not_running(sandbox, err) : 0;
}

struct resumption {
    int64_t timeout_ms; /* NO_TIMEOUT for the one that it was last given */
    bool disk_only;
    struct shape_wish wish;
    char *cause;
};

static operation_record *begin_resume(pd_db_transaction *transaction, const struct call *call,
                                      struct sandbox *sandbox, const struct resumption *how,
                                      pd_error *err)
{
    bool boots = how->disk_only || sandbox->paused_disk_only;
    struct shape shape = sandbox->shape;
    if (request_check_reshape(how->wish, boots, &shape, err) < 0 ||
        budgets_admit(transaction, call, sandbox, err) < 0)
        return NULL;
    operation_record *operation =
        operation_begin(sandbox, OPERATION_RESUME, pd_wall_us(), call->arena);
    operation->start->snapshot_id = (char *)sandbox->pause_snapshot_id;
    operation->start->boot = boots;
    operation->start->shape = shape_describe(shape, call->arena);
    if (how->timeout_ms != NO_TIMEOUT)
        operation->start->timeout_ms = how->timeout_ms;
    if (how->cause)
        operation->cause = how->cause;
    return record_placement_alone(transaction, call->scheduler->roster, sandbox, call->arena, err) <
                   0
               ? NULL
               : operation;
}

static operation_record *plan_resume(pd_db_transaction *transaction, struct call *call,
                                     struct sandbox *sandbox, pd_error *err)
{
    const Paddock__V1__ResumeSandboxRequest *request = call->request;
    struct resumption how = {.disk_only = request->disk_only, .wish = SHAPE_WISH(request)};
    if (request_check_timeout(request->timeout, &how.timeout_ms, err) < 0 ||
        lock_settled(transaction, call, request->sandbox_id, sandbox, err) < 0)
        return NULL;
    if (sandbox->state == SANDBOX_RUNNING)
        return operation_immediate(sandbox, call->arena);
    return begin_resume(transaction, call, sandbox, &how, err);
}

int resume_sandbox(pd_rpc_context *context, const Paddock__V1__ResumeSandboxRequest *request,
                   Paddock__V1__ResumeSandboxResponse *response, pd_error *err)
{
    const operation_record *ended = operate_call(context, request, plan_resume, err);
    if (!ended)
        return -1;
    response->sandbox = ended->outcome->sandbox;
    return 0;
}

static operation_record *plan_connect(pd_db_transaction *transaction, struct call *call,
                                      struct sandbox *sandbox, pd_error *err)
{
    const Paddock__V1__ConnectSandboxRequest *request = call->request;
    struct resumption how = {0};
    if (request_check_timeout(request->min_timeout, &how.timeout_ms, err) < 0 ||
        lock_settled(transaction, call, request->sandbox_id, sandbox, err) < 0)
        return NULL;
    if (sandbox->state == SANDBOX_PAUSED && request->resume)
        return begin_resume(transaction, call, sandbox, &how, err);
    struct move move = {MOVE_SET_DEADLINE, .deadline = lifecycle_extended_deadline(
                                               sandbox, how.timeout_ms, pd_wall_us())};
    if (move.deadline != sandbox->expire_time) {
        if (sandboxes_move(transaction, sandbox, &move, err) < 0)
            return NULL;
        sandboxes_save(transaction, sandbox);
    }
    return operation_immediate(sandbox, call->arena);
}

int connect_sandbox(pd_rpc_context *context, const Paddock__V1__ConnectSandboxRequest *request,
                    Paddock__V1__ConnectSandboxResponse *response, pd_error *err)
{
    const struct scheduler *scheduler = context->user;
    const operation_record *ended = operate_call(context, request, plan_connect, err);
    if (!ended)
        return -1;
    response->sandbox = ended->outcome->sandbox;
    response->access_token =
        secret_access_token(&scheduler->secret, ended->sandbox_id, context->arena);
    response->resumed = !ended->outcome->immediate;
    return 0;
}

static operation_record *plan_wake(pd_db_transaction *transaction, struct call *call,
                                   struct sandbox *sandbox, pd_error *err)
{
    const Paddock__Internal__V1__WakeSandboxRequest *request = call->request;
    if (lock_settled(transaction, call, request->sandbox_id, sandbox, err) < 0)
        return NULL;
    if (sandbox->state == SANDBOX_RUNNING)
        return operation_immediate(sandbox, call->arena);
    if (!operation_wakes(sandbox)) {
        sandbox_fail_not_running(sandbox, err);
        return NULL;
    }
    struct resumption how = {sandbox->timeout_ms, .cause = "access"};
    if (how.timeout_ms != NO_TIMEOUT)
        how.timeout_ms = PD_MAX(how.timeout_ms, MIN_WAKE_TIMEOUT_MS);
    return begin_resume(transaction, call, sandbox, &how, err);
}

int wake_sandbox(pd_rpc_context *context, const Paddock__Internal__V1__WakeSandboxRequest *request,
                 Paddock__Internal__V1__WakeSandboxResponse *response, pd_error *err)
{
    (void)response;
    struct call call = {.scheduler = context->user,
                        .deadline_ms = context->deadline_ms,
                        .arena = context->arena,
                        .request = request};
    struct sandbox sandbox;
    if (sandboxes_get(call.scheduler->db, request->sandbox_id, &sandbox, call.arena, err) < 0)
        return -1;
    call.caller.tenant_id = sandbox.tenant_id;
    return operate(&call, plan_wake, err) ? 0 : -1;
}

struct rollback {
    struct call call;
    pd_arena *lasting; /* a planner's own arena does not last */
    const char *former_host_id;
};

static operation_record *plan_rollback(pd_db_transaction *transaction, struct call *call,
                                       struct sandbox *sandbox, pd_error *err)
{
    const Paddock__V1__RollbackSandboxRequest *request = call->request;
    struct snapshot target, undo;
    if (operate_lock_free(transaction, call, request->sandbox_id, sandbox, err) < 0 ||
        operate_lock_point(transaction, call, sandbox, request->point, &target, err) < 0 ||
        budgets_admit(transaction, call, sandbox, err) < 0)
        return NULL;
    struct rollback *rollback = PD_CONTAINER(call, struct rollback, call);
    rollback->former_host_id = pd_arena_strdup(rollback->lasting, sandbox->host_id);
    operation_record *operation =
        operation_begin(sandbox, OPERATION_ROLLBACK, pd_wall_us(), call->arena);
    operate_plan_restore(operation, &target, request->disk_only, call->arena);
    operation->start->deadline = sandbox->expire_time;
    if (sandbox->state == SANDBOX_RUNNING) {
        operation_plan_save(operation, SNAPSHOT_ROLLBACK, false);
        return operation;
    }
    if (sandbox->state == SANDBOX_PAUSED) {
        if (snapshots_lock(transaction, sandbox->tenant_id, sandbox->pause_snapshot_id, &undo,
                           call->arena, err) < 0)
            return NULL;
        operation->outcome->snapshot = snapshot_describe(&undo, call->arena);
    }
    return record_placement_alone(transaction, call->scheduler->roster, sandbox, call->arena, err) <
                   0
               ? NULL
               : operation;
}

int rollback_sandbox(pd_rpc_context *context, const Paddock__V1__RollbackSandboxRequest *request,
                     Paddock__V1__RollbackSandboxResponse *response, pd_error *err)
{
    struct rollback rollback = {.lasting = context->arena, .former_host_id = ""};
    const operation_record *ended;
    if (call_begin(&rollback.call, context, request, NULL, err) < 0 ||
        operate_find_event(&rollback.call, request->sandbox_id, request->point, err) < 0 ||
        !(ended = operate(&rollback.call, plan_rollback, err)))
        return -1;
    response->effects =
        effects_after_rollback(&rollback.call, ended->start->snapshot_id, rollback.former_host_id);
    response->sandbox = ended->outcome->sandbox;
    response->snapshot_id = ended->start->snapshot_id;
    if (ended->outcome->snapshot)
        response->undo_snapshot_id = ended->outcome->snapshot->id;
    return 0;
}
