#include "cli/policy/effect.h"

#include "paddock/v1/network.methods.h"

static int ask_fleet(const cli_call *call, bool offline, Paddock__V1__EffectivePolicy *effective,
                     bool *asked, pd_error *err)
{
    cli_autoclient client api = {0};
    pd_error absence = {.message = "--offline is given"};
    *asked = !offline && client_open(&api, call, &absence) == 0;
    if (!*asked && !offline && client_names_fleet(call))
        return pd_fail_with(err, &absence);
    if (!*asked && effective->policy->n_include)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the file includes the rule set '%s', which only a fleet knows, but %s",
                       effective->policy->include[0], absence.message);
    if (!*asked)
        return 0;

    Paddock__V1__ResolvePolicyRequest request = PADDOCK__V1__RESOLVE_POLICY_REQUEST__INIT;
    request.policy = effective->policy;
    Paddock__V1__ResolvePolicyResponse *response = NULL;
    if (client_call(&api, &pd_method_resolve_policy, &request.base, call->arena, &response, err) <
        0)
        return -1;
    if (!response->effective)
        return pd_fail(err, PD_INTERNAL, "the API's answer describes no policy");
    *effective = *response->effective;
    return 0;
}

pd_policy *policy_in_effect(const cli_call *call, Paddock__V1__NetworkPolicy *policy, bool offline,
                            bool *with_fleet, pd_error *err)
{
    Paddock__V1__EffectivePolicy effective = PADDOCK__V1__EFFECTIVE_POLICY__INIT;
    effective.policy = policy;
    if (ask_fleet(call, offline, &effective, with_fleet, err) < 0)
        return NULL;
    return pd_policy_compile(&effective, NULL, 0, err);
}
