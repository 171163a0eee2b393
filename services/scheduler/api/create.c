/* CreateSandbox. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "services/scheduler/api/lifecycle.h"
#include "services/scheduler/api/operate.h"
#include "services/scheduler/api/proposal.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/store/hosts.h"

/* Leaves the id NULL if the template is no snapshot. */
static int find_source(pd_db_transaction *transaction, const struct sandbox *sandbox,
                       struct snapshot *source, pd_arena *arena, pd_error *err)
{
    if (pd_text_equal(sandbox->template, DEFAULT_TEMPLATE) ||
        snapshots_lock(transaction, sandbox->tenant_id, sandbox->template, source, arena, err) == 0)
        return 0;
    return err->code == PD_NOT_FOUND ? 0 : -1;
}

/* Returns the environment of the snapshot's sandbox, whose record lasts as long as the snapshot. */
static const environment *inherit(pd_db_transaction *transaction, const struct call *call,
                                  const struct snapshot *source, struct sandbox *sandbox,
                                  pd_error *err)
{
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    sandbox->template = source->template;
    sandbox->parent_sandbox_id = source->sandbox_id;
    sandbox->parent_snapshot_id = source->id;
    sandbox->shape = source->shape;
    struct sandbox parent;
    if (request_check_reshape(SHAPE_WISH(request), source->disk_only, &sandbox->shape, err) < 0 ||
        sandboxes_peek(transaction, source->sandbox_id, &parent, call->arena, err) < 0)
        return NULL;
    return unseal_environment(&call->scheduler->secret, &parent, call->arena, err);
}

static int fill_in(pd_db_transaction *transaction, const struct call *call, struct sandbox *sandbox,
                   struct snapshot *source, pd_error *err)
{
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    *sandbox = sandbox_new(call->caller.tenant_id, call->arena);
    sandbox->shape = DEFAULT_SHAPE;
    const environment *inherited = NULL;
    if (request_check_create(request, sandbox, call->arena, err) < 0 ||
        request_check_shape(SHAPE_WISH(request), &sandbox->shape, err) < 0 ||
        find_source(transaction, sandbox, source, call->arena, err) < 0 ||
        (source->id && !(inherited = inherit(transaction, call, source, sandbox, err))))
        return -1;
    const environment *variables = request_environment(request, inherited, call->arena, err);
    if (!variables)
        return -1;
    seal_environment(&call->scheduler->secret, sandbox, variables, call->arena);
    return proposal_adopt(transaction, call, call->proposal, sandbox, err);
}

static operation_record *plan_create(pd_db_transaction *transaction, struct call *call,
                                     struct sandbox *sandbox, pd_error *err)
{
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    struct snapshot source = {0};
    if (fill_in(transaction, call, sandbox, &source, err) < 0)
        return NULL;
    operation_record *operation =
        operation_begin(sandbox, OPERATION_CREATE, pd_wall_us(), call->arena);
    operation->start->skip_pool = request->skip_pool;
    if (source.id) {
        operation->start->snapshot_id = (char *)source.id;
        operation->start->boot = source.disk_only;
    }
    struct host_list hosts;
    if (hosts_lock_all(transaction, &hosts, call->arena, err) < 0 ||
        record_placement(transaction, sandbox, source.id ? &source : NULL, hosts, err) < 0 ||
        sandboxes_move(transaction, sandbox, &(struct move){MOVE_CREATE}, err) < 0)
        return NULL;
    return operation;
}

int create_sandbox(pd_rpc_context *context, const Paddock__V1__CreateSandboxRequest *request,
                   Paddock__V1__CreateSandboxResponse *response, pd_error *err)
{
    struct call call;
    struct proposal proposal;
    if (call_begin(&call, context, request, response, err) < 0)
        return -1;
    proposal_prepare(&proposal, &call, request->policy);
    call.proposal = &proposal;
    const operation_record *ended = operate(&call, plan_create, err);
    if (!ended)
        return -1;
    response->sandbox = ended->outcome->sandbox;
    response->access_token =
        secret_access_token(&call.scheduler->secret, ended->sandbox_id, context->arena);
    response->pooled = ended->outcome->pooled;
    return 0;
}
