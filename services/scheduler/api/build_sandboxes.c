/* The sandboxes in which the template-builder works. */
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/message/time.h"
#include "services/scheduler/api/operate.h"
#include "services/scheduler/api/proposal.h"
#include "services/scheduler/api/workshop.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/auth/seal.h"

#define SOURCE(name) PADDOCK__INTERNAL__V1__CREATE_BUILD_SANDBOX_REQUEST__SOURCE_##name

typedef Paddock__Internal__V1__CreateBuildSandboxRequest create_request;

/* No API key is at fault here. */
static const operation_record *operate_for_builder(struct call *call, operation_planner *plan,
                                                   pd_error *err)
{
    const operation_record *ended = operate(call, plan, err);
    if (!ended && err->code == PD_UNAUTHENTICATED)
        pd_error_set(err, PD_NOT_FOUND, "", "tenant '%.80s' was not found", call->caller.tenant_id);
    return ended;
}

/* Without one, a sandbox whose builder has crashed would run for ever. */
static int check_timeout(const Google__Protobuf__Duration *given, int64_t *timeout_ms,
                         pd_error *err)
{
    if (!given)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a build sandbox needs a timeout");
    return request_check_timeout(given, timeout_ms, err);
}

static struct sandbox new_build_sandbox(const struct call *call)
{
    Paddock__V1__Lifecycle *lifecycle =
        pd_message_new(call->arena, &paddock__v1__lifecycle__descriptor);
    lifecycle->on_timeout = PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_DELETE;
    lifecycle->ephemeral = true;
    struct sandbox sandbox = sandbox_new(call->caller.tenant_id, call->arena);
    sandbox.for_build = true;
    sandbox.lifecycle = lifecycle;
    seal_environment(&call->scheduler->secret, &sandbox,
                     pd_message_new(call->arena, &paddock__v1__create_sandbox_request__descriptor),
                     call->arena);
    return sandbox;
}

/* Leaves the snapshot without an id for a stock template. */
static int find_source(pd_db_transaction *transaction, const struct call *call,
                       struct sandbox *sandbox, struct snapshot *source, pd_error *err)
{
    const create_request *request = call->request;
    struct shape_wish wish = request_wish(request->shape, call->arena);
    if (request->source_case == SOURCE(STOCK_TEMPLATE)) {
        sandbox->template = request->stock_template;
        sandbox->shape = DEFAULT_SHAPE;
        return request_check_shape(wish, &sandbox->shape, err);
    }
    if (request->source_case != SOURCE(SNAPSHOT_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT, "give a stock template or a snapshot");
    if (snapshots_lock_for_build(transaction, sandbox->tenant_id, request->snapshot_id, source,
                                 call->arena, err) < 0)
        return -1;
    sandbox->template = source->template;
    sandbox->shape = source->shape;
    return request_check_reshape(wish, source->disk_only, &sandbox->shape, err);
}

static operation_record *plan_create(pd_db_transaction *transaction, struct call *call,
                                     struct sandbox *sandbox, pd_error *err)
{
    const create_request *request = call->request;
    struct snapshot source = {0};
    *sandbox = new_build_sandbox(call);
    if (check_timeout(request->timeout, &sandbox->timeout_ms, err) < 0 ||
        find_source(transaction, call, sandbox, &source, err) < 0 ||
        proposal_adopt(transaction, call, call->proposal, sandbox, err) < 0)
        return NULL;
    operation_record *operation =
        operation_begin(sandbox, OPERATION_CREATE, pd_wall_us(), call->arena);
    operation->start->skip_pool = true;
    operation->start->runtime = request->runtime;
    seal_defaults(&call->scheduler->secret, sandbox, request->defaults, call->arena);
    return operate_plan_create(transaction, call, sandbox, source.id ? &source : NULL, err) < 0
               ? NULL
               : operation;
}

static Paddock__Internal__V1__Route *find_route(const struct call *call, const char *id,
                                                pd_error *err)
{
    struct sandbox sandbox;
    if (sandboxes_get(call->scheduler->db, id, &sandbox, call->arena, err) < 0 ||
        call_check_sandbox(call, &sandbox, LIVE_ONLY, err) < 0)
        return NULL;
    if (sandbox.state == SANDBOX_RUNNING)
        return grants_route(call->scheduler->grants, &sandbox, call->arena, err);
    sandbox_fail_not_running(&sandbox, err);
    return NULL;
}

int create_build_sandbox(pd_rpc_context *context,
                         const Paddock__Internal__V1__CreateBuildSandboxRequest *request,
                         Paddock__Internal__V1__CreateBuildSandboxResponse *response, pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    struct proposal proposal;
    proposal_prepare(&proposal, &call, request->policy);
    call.proposal = &proposal;
    const operation_record *ended = operate_for_builder(&call, plan_create, err);
    if (!ended)
        return -1;
    response->sandbox = ended->outcome->sandbox;
    response->route = find_route(&call, ended->sandbox_id, err);
    return response->route ? 0 : -1;
}

static int renew_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__Internal__V1__RenewBuildSandboxRequest *request = call->request;
    struct sandbox sandbox;
    if (call_lock_sandbox(transaction, call, request->sandbox_id, LIVE_ONLY, &sandbox, err) < 0 ||
        check_timeout(request->timeout, &sandbox.timeout_ms, err) < 0)
        return -1;
    struct move move = {MOVE_SET_DEADLINE,
                        .deadline = lifecycle_deadline(sandbox.timeout_ms, pd_wall_us())};
    if (sandboxes_move(transaction, &sandbox, &move, err) < 0)
        return -1;
    sandboxes_save(transaction, &sandbox);
    return 0;
}

Paddock__Internal__V1__Route *workshop_renew(struct call *call, pd_error *err)
{
    const Paddock__Internal__V1__RenewBuildSandboxRequest *request = call->request;
    return call_run(call, renew_work, err) < 0 ? NULL : find_route(call, request->sandbox_id, err);
}

int renew_build_sandbox(pd_rpc_context *context,
                        const Paddock__Internal__V1__RenewBuildSandboxRequest *request,
                        Paddock__Internal__V1__RenewBuildSandboxResponse *response, pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    response->route = workshop_renew(&call, err);
    return response->route ? 0 : -1;
}

static int delete_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__Internal__V1__DeleteBuildSandboxRequest *request = call->request;
    struct sandbox sandbox;
    if (call_lock_sandbox(transaction, call, request->sandbox_id, LIVE_ONLY, &sandbox, err) < 0)
        return -1;
    return record_interruption(transaction, &sandbox, &(struct move){MOVE_DELETE}, call->arena,
                               err);
}

int workshop_delete(struct call *call, pd_error *err)
{
    const Paddock__Internal__V1__DeleteBuildSandboxRequest *request = call->request;
    if (call_run(call, delete_work, err) < 0)
        return pd_error_is(err, PD_REASON_SANDBOX_NOT_FOUND) ? 0 : -1;
    call_stop_vm(call, request->sandbox_id);
    return 0;
}

int delete_build_sandbox(pd_rpc_context *context,
                         const Paddock__Internal__V1__DeleteBuildSandboxRequest *request,
                         Paddock__Internal__V1__DeleteBuildSandboxResponse *response, pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    return workshop_delete(&call, err);
}

static operation_record *plan_snapshot(pd_db_transaction *transaction, struct call *call,
                                       struct sandbox *sandbox, pd_error *err)
{
    const Paddock__Internal__V1__CreateBuildSnapshotRequest *request = call->request;
    if (operate_lock_free(transaction, call, request->sandbox_id, sandbox, err) < 0)
        return NULL;
    if (sandbox->state != SANDBOX_RUNNING) {
        sandbox_fail_not_running(sandbox, err);
        return NULL;
    }
    operation_record *operation =
        operation_begin(sandbox, OPERATION_SNAPSHOT, pd_wall_us(), call->arena);
    operation_plan_save(operation, SNAPSHOT_MANUAL, request->disk_only);
    return operation;
}

int create_build_snapshot(pd_rpc_context *context,
                          const Paddock__Internal__V1__CreateBuildSnapshotRequest *request,
                          Paddock__Internal__V1__CreateBuildSnapshotResponse *response,
                          pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    const operation_record *ended = operate_for_builder(&call, plan_snapshot, err);
    if (!ended)
        return -1;
    const Paddock__V1__Snapshot *taken = ended->outcome->snapshot;
    struct snapshot snapshot = {.id = taken->id,
                                .tenant_id = request->tenant_id,
                                .create_time = pd_timestamp_us(taken->create_time),
                                .disk_only = taken->disk_only,
                                .shape = shape_of(taken->shape),
                                .runtime = ended->outcome->sandbox->runtime,
                                .stored_bytes = taken->stored_bytes};
    response->snapshot = workshop_describe(&snapshot, call.arena);
    return 0;
}
