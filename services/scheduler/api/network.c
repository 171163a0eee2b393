/* NetworkService. A change commits first, and is then put in force on the hosts. */
#include "services/scheduler/store/network.h"

#include "common/base/clock.h"
#include "common/message/time.h"
#include "paddock/v1/network.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/proposal.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/fleet/refresh.h"
#include "services/scheduler/policy/scope.h"
#include "services/scheduler/store/budgets.h"
#include "services/scheduler/store/sandboxes.h"

static effective_policy *resolve(pd_db_transaction *transaction, const struct call *call,
                                 const network_policy *policy, const Paddock__V1__Scope *scope,
                                 pd_error *err)
{
    struct bounds bounds;
    if (network_find_bounds(transaction, call->caller.tenant_id, &bounds, call->arena, err) < 0)
        return NULL;
    effective_policy *effective = network_resolve(transaction, policy, &bounds, call->arena, err);
    if (effective)
        scope_bound(scope, effective, call->arena);
    return effective;
}

static int get_sandbox_policy_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__GetSandboxPolicyRequest *request = call->request;
    Paddock__V1__GetSandboxPolicyResponse *response = call->response;
    struct sandbox sandbox;
    policy_record *record;
    network_begin_reading(transaction);
    if (sandboxes_peek(transaction, request->sandbox_id, &sandbox, call->arena, err) < 0 ||
        call_check_sandbox(call, &sandbox, LIVE_ONLY, err) < 0 ||
        !(record = unseal_policy(&call->scheduler->secret, &sandbox, call->arena, err)))
        return -1;
    network_hide_from(&call->caller, &sandbox, record->policy);
    response->policy = record->policy;
    struct tree_budget budget;
    if (!(response->effective = resolve(transaction, call, record->policy, sandbox.scope, err)) ||
        budgets_find(transaction, sandbox.tree_id, &budget, call->arena, err) < 0)
        return -1;
    response->effective->budget = budget.limits;
    return 0;
}

static int get_sandbox_policy(pd_rpc_context *context,
                              const Paddock__V1__GetSandboxPolicyRequest *request,
                              Paddock__V1__GetSandboxPolicyResponse *response, pd_error *err)
{
    return call_transact(context, request, response, get_sandbox_policy_work, err);
}

static int set_sandbox_policy_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__SetSandboxPolicyRequest *request = call->request;
    Paddock__V1__SetSandboxPolicyResponse *response = call->response;
    struct sandbox sandbox;
    if (call_lock_sandbox(transaction, call, request->sandbox_id, LIVE_ONLY, &sandbox, err) < 0 ||
        proposal_adopt(transaction, call, call->proposal, &sandbox, err) < 0)
        return -1;
    response->policy = call->proposal->record->policy;
    sandboxes_save_policy(transaction, &sandbox);
    return 0;
}

static int set_sandbox_policy(pd_rpc_context *context,
                              const Paddock__V1__SetSandboxPolicyRequest *request,
                              Paddock__V1__SetSandboxPolicyResponse *response, pd_error *err)
{
    struct call call;
    struct proposal proposal;
    if (call_begin(&call, context, request, response, err) < 0)
        return -1;
    proposal_prepare(&proposal, &call, request->policy);
    call.proposal = &proposal;
    if (call_run(&call, set_sandbox_policy_work, err) < 0)
        return -1;
    return refresh_egress(call.scheduler, call.caller.tenant_id,
                          &(struct concern){call.caller.tenant_id, request->sandbox_id}, err);
}

static int resolve_policy_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__ResolvePolicyRequest *request = call->request;
    Paddock__V1__ResolvePolicyResponse *response = call->response;
    const network_policy *policy = network_normal_copy(request->policy, false, call->arena, err);
    network_begin_reading(transaction);
    const Paddock__V1__Scope *scope;
    if (!policy || call_find_scope(transaction, call, &scope, err) < 0)
        return -1;
    response->effective = resolve(transaction, call, policy, scope, err);
    return response->effective ? 0 : -1;
}

static int resolve_policy(pd_rpc_context *context, const Paddock__V1__ResolvePolicyRequest *request,
                          Paddock__V1__ResolvePolicyResponse *response, pd_error *err)
{
    return call_transact(context, request, response, resolve_policy_work, err);
}

static int set_rule_set_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__SetRuleSetRequest *request = call->request;
    Paddock__V1__SetRuleSetResponse *response = call->response;
    if (!request->rule_set)
        return pd_fail(err, PD_INVALID_ARGUMENT, "rule_set is missing; give its name and rules");
    Paddock__V1__RuleSet *set = response->rule_set =
        pd_message_copy(call->arena, &request->rule_set->base);
    set->update_time = pd_timestamp_new(call->arena, pd_wall_us());
    if (pd_rule_set_normalize(set, call->arena, err) < 0)
        return -1;
    return rule_sets_save(transaction, set, err);
}

static int set_rule_set(pd_rpc_context *context, const Paddock__V1__SetRuleSetRequest *request,
                        Paddock__V1__SetRuleSetResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0 ||
        call_run(&call, set_rule_set_work, err) < 0)
        return -1;
    return refresh_egress(call.scheduler, call.caller.tenant_id,
                          &(struct concern){.rule_set = response->rule_set->name}, err);
}

static int list_rule_sets(pd_rpc_context *context, const Paddock__V1__ListRuleSetsRequest *request,
                          Paddock__V1__ListRuleSetsResponse *response, pd_error *err)
{
    struct call call;
    pd_page page;
    struct rule_set_list list;
    bool more;
    if (call_begin(&call, context, request, response, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        rule_sets_list(call.scheduler->db, &page, &list, &more, call.arena, err) < 0)
        return -1;
    response->rule_sets = list.items;
    response->n_rule_sets = list.count;
    if (more)
        response->next_page_token = pd_page_token(0, list.items[list.count - 1]->name, call.arena);
    return 0;
}

static int delete_rule_set_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__DeleteRuleSetRequest *request = call->request;
    return rule_sets_remove(transaction, request->name, err);
}

static int delete_rule_set(pd_rpc_context *context,
                           const Paddock__V1__DeleteRuleSetRequest *request,
                           Paddock__V1__DeleteRuleSetResponse *response, pd_error *err)
{
    return call_transact(context, request, response, delete_rule_set_work, err);
}

/* For a request that names a tenant. It looks again, since the repeat of a call runs no work. */
static int refresh_tenant(struct call *call, pd_error *err)
{
    if (call_resolve_tenant(call, err) < 0)
        return -1;
    return refresh_egress(call->scheduler, call->caller.tenant_id,
                          &(struct concern){call->named_tenant_id}, err);
}

static int set_ceiling_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__SetCeilingRequest *request = call->request;
    Paddock__V1__Tenant *tenant;
    if (network_check_ceiling_change(&call->caller, request, err) < 0 ||
        call_find_tenant(transaction, call, request->tenant, &tenant, err) < 0)
        return -1;
    Paddock__V1__Ceiling ceiling = *request->ceiling;
    if (ceiling.policy &&
        (!(ceiling.policy = network_normal_copy(ceiling.policy, true, call->arena, err)) ||
         proposal_hold_rule_sets(transaction, ceiling.policy, call->arena, err) < 0))
        return -1;
    ceilings_save(transaction, ceiling.kind == CEILING_INSTALLATION ? NULL : tenant->id, &ceiling);
    ((Paddock__V1__SetCeilingResponse *)call->response)->tenant_id = tenant->id;
    return 0;
}

static int set_ceiling(pd_rpc_context *context, const Paddock__V1__SetCeilingRequest *request,
                       Paddock__V1__SetCeilingResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0 ||
        call_run(&call, set_ceiling_work, err) < 0)
        return -1;
    if (request->ceiling->kind == CEILING_INSTALLATION)
        return refresh_egress(call.scheduler, call.caller.tenant_id, &(struct concern){0}, err);
    return refresh_tenant(&call, err);
}

static int set_network_grant_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__SetNetworkGrantRequest *request = call->request;
    Paddock__V1__SetNetworkGrantResponse *response = call->response;
    response->grant = request->grant
                          ? pd_message_copy(call->arena, &request->grant->base)
                          : pd_message_new(call->arena, &paddock__v1__network_grant__descriptor);
    Paddock__V1__Tenant *tenant;
    if (pd_network_grant_normalize(response->grant, call->arena, err) < 0 ||
        call_find_tenant(transaction, call, request->tenant, &tenant, err) < 0)
        return -1;
    network_save_grant(transaction, tenant->id, response->grant);
    response->tenant_id = tenant->id;
    return 0;
}

static int set_network_grant(pd_rpc_context *context,
                             const Paddock__V1__SetNetworkGrantRequest *request,
                             Paddock__V1__SetNetworkGrantResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0 ||
        call_run(&call, set_network_grant_work, err) < 0)
        return -1;
    return refresh_tenant(&call, err);
}

static int get_tenant_network_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__GetTenantNetworkRequest *request = call->request;
    Paddock__V1__GetTenantNetworkResponse *response = call->response;
    Paddock__V1__Tenant *tenant;
    struct bounds bounds;
    network_begin_reading(transaction);
    if (call_find_tenant(transaction, call, request->tenant, &tenant, err) < 0 ||
        network_find_bounds(transaction, tenant->id, &bounds, call->arena, err) < 0)
        return -1;
    response->ceilings = bounds.ceilings;
    response->n_ceilings = bounds.ceiling_count;
    response->grant = bounds.grant;
    return 0;
}

static int get_tenant_network(pd_rpc_context *context,
                              const Paddock__V1__GetTenantNetworkRequest *request,
                              Paddock__V1__GetTenantNetworkResponse *response, pd_error *err)
{
    return call_transact(context, request, response, get_tenant_network_work, err);
}

void api_serve_network(struct scheduler *scheduler)
{
    static const pd_network_service_handlers handlers = {
        .get_sandbox_policy = get_sandbox_policy,
        .set_sandbox_policy = set_sandbox_policy,
        .resolve_policy = resolve_policy,
        .set_rule_set = set_rule_set,
        .list_rule_sets = list_rule_sets,
        .delete_rule_set = delete_rule_set,
        .set_ceiling = set_ceiling,
        .set_network_grant = set_network_grant,
        .get_tenant_network = get_tenant_network,
    };
    pd_serve_network_service(scheduler->server, &handlers, scheduler);
}
