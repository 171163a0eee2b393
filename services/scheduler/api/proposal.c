#include "services/scheduler/api/proposal.h"

#include "common/base/reason.h"
#include "paddock/internal/v1/broker.rpc.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/policy/scope.h"
#include "services/scheduler/store/network.h"

/* It waits, since the connection to a broker that has just restarted takes a moment. */
static const pd_rpc_options broker_call = {.timeout_ms = 5000, .wait_for_ready = true};

static policy_record *describe_secrets(struct proposal *proposal, const struct call *call,
                                       network_policy *policy)
{
    pd_error *err = &proposal->refusal;
    Paddock__Internal__V1__DescribeSecretsRequest request =
        PADDOCK__INTERNAL__V1__DESCRIBE_SECRETS_REQUEST__INIT;
    request.tenant_id = (char *)call->caller.tenant_id;
    request.names = (char **)pd_policy_secret_names(policy, call->arena);
    while (request.names[request.n_names])
        request.n_names++;
    request.sends_tokens = pd_policy_lease_names(policy, call->arena)[request.n_names] != NULL;
    if (request.n_names == 0 && !request.sends_tokens)
        return network_record(policy, NULL, 0, call->arena, err);

    scoped_seat struct seat seat = {0};
    Paddock__Internal__V1__DescribeSecretsResponse *found;
    if (workers_take_seat(call->scheduler->workers, call->caller.tenant_id, &seat, err) < 0)
        return NULL;
    if (pd_call_describe_secrets(call->scheduler->broker, &broker_call, &request, call->arena,
                                 &found, err) == 0) {
        proposal->secrets = found->secrets;
        proposal->secret_count = found->n_secrets;
        return network_record(policy, found->secrets, found->n_secrets, call->arena, err);
    }
    if (err->code == PD_UNAVAILABLE || err->code == PD_DEADLINE_EXCEEDED)
        pd_error_set(err, PD_UNAVAILABLE, "",
                     "the policy names secrets or tokens, and the credential broker does not "
                     "answer; try again");
    return NULL;
}

void proposal_prepare(struct proposal *proposal, const struct call *call,
                      const network_policy *given)
{
    proposal->secret_count = 0;
    network_policy *policy = network_normal_copy(given, false, call->arena, &proposal->refusal);
    proposal->record = policy ? describe_secrets(proposal, call, policy) : NULL;
}

int proposal_hold_rule_sets(pd_db_transaction *transaction, const network_policy *policy,
                            pd_arena *arena, pd_error *err)
{
    struct rule_set_list sets;
    if (rule_sets_lock(transaction, network_includes(policy, arena), &sets, arena, err) < 0)
        return -1;
    return pd_policy_expand(policy, sets.items, sets.count, arena, err) ? 0 : -1;
}

/* Whatever the caller's role: the broker would give such a sandbox no value. */
static int check_owners(const struct proposal *proposal, const struct sandbox *sandbox,
                        pd_error *err)
{
    for (size_t i = 0; i < proposal->secret_count; i++) {
        const Paddock__V1__Secret *secret = proposal->secrets[i];
        if (!pd_owner_admits(secret->owner, sandbox->owner))
            return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_NOT_OWNER,
                                  "secret %s belongs to %s, and only that owner's sandboxes get it",
                                  secret->name, secret->owner);
    }
    return 0;
}

int proposal_adopt(pd_db_transaction *transaction, const struct call *call,
                   const struct proposal *proposal, struct sandbox *sandbox, pd_error *err)
{
    if (!proposal->record)
        return pd_fail_with(err, &proposal->refusal);
    if (check_owners(proposal, sandbox, err) < 0 ||
        scope_check_policy(sandbox, proposal->record->policy, call->arena, err) < 0 ||
        proposal_hold_rule_sets(transaction, proposal->record->policy, call->arena, err) < 0)
        return -1;
    seal_policy(&call->scheduler->secret, sandbox, proposal->record, call->arena);
    return 0;
}
