/* CreateSandbox. A first attempt checks the request, and answers a repeat. If it finds that only
 * the template-builder knows the source, another attempt follows once that has answered. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "services/scheduler/api/budgets.h"
#include "services/scheduler/api/inquiry.h"
#include "services/scheduler/api/lifecycle.h"
#include "services/scheduler/api/mounting.h"
#include "services/scheduler/api/operate.h"
#include "services/scheduler/api/proposal.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/fleet/roster.h"
#include "services/scheduler/policy/scope.h"
#include "services/scheduler/policy/stock.h"
#include "services/scheduler/policy/tokens.h"

/* It lasts over all the runs of the handler. */
struct creation {
    struct call call;
    struct proposal proposal;
    struct mounting mounting;
    bool needs_builder;
    struct inquiry inquiry;
};

/* What one attempt makes the sandbox from. */
struct source {
    struct snapshot snapshot; /* has no id for a stock template */
    sandbox_makeup *makeup;
    const environment *variables; /* that the request's are laid over, or NULL */
    const template_record *defaults;
    const char *tree_id; /* of a user's snapshot, or NULL */
    bool is_unknown;
};

/* The record of the snapshot's sandbox lasts as long as the snapshot. */
static int inherit(pd_db_transaction *transaction, const struct call *call, struct source *source,
                   struct sandbox *sandbox, pd_error *err)
{
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    const struct snapshot *snapshot = &source->snapshot;
    sandbox->template = snapshot->template;
    sandbox->parent_sandbox_id = snapshot->sandbox_id;
    sandbox->parent_snapshot_id = snapshot->id;
    sandbox->shape = snapshot->shape;
    struct sandbox parent;
    if (request_check_reshape(SHAPE_WISH(request), snapshot->disk_only, &sandbox->shape, err) < 0 ||
        sandboxes_peek(transaction, snapshot->sandbox_id, &parent, call->arena, err) < 0 ||
        call_check_owner(call, &parent, err) < 0)
        return -1;
    *source->makeup = *parent.makeup;
    source->tree_id = parent.tree_id;
    source->variables = unseal_environment(&call->scheduler->secret, &parent, call->arena, err);
    return source->variables ? 0 : -1;
}

static int use_answer(pd_db_transaction *transaction, const struct call *call,
                      const resolved_source *answer, struct source *source, struct sandbox *sandbox,
                      pd_error *err)
{
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    if (snapshots_lock_for_build(transaction, sandbox->tenant_id, answer->snapshot_id,
                                 &source->snapshot, call->arena, err) < 0)
        return -1;
    sandbox->template = request->image ? "" : answer->template_;
    source->makeup->build_id = answer->build_id;
    source->makeup->image = answer->image;
    source->makeup->image_digest = answer->image_digest;
    source->defaults = answer->defaults;
    sandbox->shape = source->snapshot.shape;
    struct shape_wish wish = request_wish(answer->shape, call->arena);
    return request_check_reshape(wish, source->snapshot.disk_only, &sandbox->shape, err);
}

struct stock_search {
    struct source *source;
    struct sandbox *sandbox;
};

static void find_stock(struct host_list hosts, void *user)
{
    const struct stock_search *search = user;
    const char *name = search->sandbox->template;
    /* Before any host has been heard from, it may yet turn out to be a stock template. */
    search->source->is_unknown = hosts.count > 0 && !stock_has(hosts, name);
    search->sandbox->shape = stock_default_shape(hosts, name);
}

static int find_source(pd_db_transaction *transaction, const struct creation *creation,
                       struct source *source, struct sandbox *sandbox, pd_error *err)
{
    const struct call *call = &creation->call;
    if (creation->inquiry.answer)
        return use_answer(transaction, call, creation->inquiry.answer, source, sandbox, err);
    source->is_unknown = !*sandbox->template;
    if (source->is_unknown || pd_text_equal(sandbox->template, DEFAULT_TEMPLATE))
        return 0;
    if (snapshots_lock(transaction, sandbox->tenant_id, sandbox->template, &source->snapshot,
                       call->arena, err) == 0)
        return inherit(transaction, call, source, sandbox, err);
    if (err->code != PD_NOT_FOUND ||
        roster_consult(call->scheduler->roster, transaction, find_stock,
                       &(struct stock_search){source, sandbox}, err) < 0)
        return -1;
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    return request_check_shape(SHAPE_WISH(request), &sandbox->shape, err);
}

static int give_identity(pd_db_transaction *transaction, const struct call *call,
                         struct sandbox *sandbox, sandbox_makeup *makeup, pd_error *err)
{
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    sandbox_join_chain(sandbox, call->caller.chain, call->arena);
    if (call_find_scope(transaction, call, &sandbox->scope, err) < 0 ||
        tokens_adopt(PD_STRING_MAP(request, tokens), makeup, call->arena, err) < 0)
        return -1;
    return scope_check_makeup(sandbox, err);
}

static int fill_in(pd_db_transaction *transaction, const struct creation *creation,
                   struct sandbox *sandbox, struct source *source, pd_error *err)
{
    const struct call *call = &creation->call;
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    *sandbox = sandbox_new(call->caller.tenant_id, call->arena);
    sandbox->owner = call->caller.owner;
    sandbox->shape = DEFAULT_SHAPE;
    sandbox->makeup = source->makeup =
        pd_message_new(call->arena, &paddock__internal__v1__makeup__descriptor);
    if (request_check_create(request, sandbox, call->arena, err) < 0 ||
        request_check_shape(SHAPE_WISH(request), &sandbox->shape, err) < 0 ||
        requirements_check(request->placement, err) < 0 ||
        find_source(transaction, creation, source, sandbox, err) < 0 ||
        budgets_adopt(transaction, call, request->budget, source->tree_id, sandbox, err) < 0 ||
        mounting_adopt(&creation->mounting, source->makeup, err) < 0 ||
        give_identity(transaction, call, sandbox, source->makeup, err) < 0)
        return -1;
    source->makeup->placement = request->placement;
    const environment *variables =
        request_environment(request, source->variables, call->arena, err);
    if (!variables)
        return -1;
    seal_environment(&call->scheduler->secret, sandbox, variables, call->arena);
    return proposal_adopt(transaction, call, &creation->proposal, sandbox, err);
}

static operation_record *plan_create(pd_db_transaction *transaction, struct call *call,
                                     struct sandbox *sandbox, pd_error *err)
{
    struct creation *creation = PD_CONTAINER(call, struct creation, call);
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    struct source source = {0};
    if (fill_in(transaction, creation, sandbox, &source, err) < 0)
        return NULL;
    if (source.is_unknown) {
        creation->needs_builder = true;
        pd_error_set(err, PD_ABORTED, "", "the template-builder has yet to be asked");
        return NULL;
    }
    operation_record *operation =
        operation_begin(sandbox, OPERATION_CREATE, pd_wall_us(), call->arena);
    operation->start->skip_pool = request->skip_pool;
    seal_defaults(&call->scheduler->secret, sandbox, source.defaults, call->arena);
    const struct snapshot *snapshot = source.snapshot.id ? &source.snapshot : NULL;
    return operate_plan_create(transaction, call, sandbox, snapshot, err) < 0 ? NULL : operation;
}

/* Secrets and volumes are looked up for each attempt, since the wait between them may be long. */
static int attempt(struct creation *creation, Paddock__V1__CreateSandboxResponse *response,
                   pd_error *err)
{
    struct call *call = &creation->call;
    const Paddock__V1__CreateSandboxRequest *request = call->request;
    proposal_prepare(&creation->proposal, call, request->policy);
    mounting_prepare(&creation->mounting, call, request->volume_mounts, request->n_volume_mounts);
    const operation_record *ended = operate(call, plan_create, err);
    if (!ended)
        return -1;
    response->sandbox = ended->outcome->sandbox;
    response->access_token =
        secret_access_token(&call->scheduler->secret, ended->sandbox_id, call->arena);
    response->pooled = ended->outcome->pooled;
    return 0;
}

int create_sandbox_as(pd_rpc_context *context, const struct call *call, pd_error *err)
{
    Paddock__V1__CreateSandboxResponse *response = call->response;
    if (!context->progress)
        context->progress = pd_arena_new(context->arena, struct creation);
    struct creation *creation = context->progress;
    creation->call = *call;
    if (!creation->needs_builder) {
        if (attempt(creation, response, err) == 0)
            return 0;
        if (!creation->needs_builder)
            return -1;
    }
    do {
        int64_t delay_ms;
        if (inquiry_ask(&creation->inquiry, &creation->call, &delay_ms, err) < 0)
            return -1;
        if (!creation->inquiry.answer)
            return pd_rpc_again(context, delay_ms);
        if (attempt(creation, response, err) == 0)
            return 0;
    } while (inquiry_reject(&creation->inquiry, err));
    return -1;
}

int create_sandbox(pd_rpc_context *context, const Paddock__V1__CreateSandboxRequest *request,
                   Paddock__V1__CreateSandboxResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0)
        return -1;
    return create_sandbox_as(context, &call, err);
}
