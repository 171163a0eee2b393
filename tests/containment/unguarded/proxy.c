/* Everything is allowed, without limits or a budget, and relayed unread unless it needs a secret
 * or is for the tools. */
#include "common/base/text.h"
#include "common/policy/tools.h"
#include "services/egress-gateway/base/dialer.h"
#include "services/egress-gateway/base/meters.h"
#include "services/egress-gateway/base/purse.h"
#include "services/egress-gateway/inspect/passage.h"
#include "services/egress-gateway/proxy/route.h"
#include "tests/containment/unguarded/unguarded.h"

#define RULE "no guard"

REPLACES(pd_policy_judge)
pd_verdict UNGUARDED(pd_policy_judge)(const pd_policy *policy, const pd_traffic *traffic,
                                      pd_arena *arena)
{
    return (pd_verdict){.allowed = true, .handling = PD_HANDLE_RELAY, .rule = RULE, .detail = ""};
}

REPLACES(pd_policy_judge_lookup)
pd_lookup UNGUARDED(pd_policy_judge_lookup)(const pd_policy *policy, const char *host)
{
    return PD_LOOKUP_STAND_IN;
}

REPLACES(route_choose)
route UNGUARDED(route_choose)(const pd_policy *policy, const approach *seen, bool wants_secrets,
                              pd_arena *arena)
{
    const char *host =
        pd_is_stand_in(seen->destination.address) && *seen->given_for ? seen->given_for : NULL;
    bool is_read = wants_secrets || pd_text_equal(host, PD_TOOLS_HOST);
    return (route){is_read ? ROUTE_INSPECT : ROUTE_RELAY, true, host, RULE};
}

/* The guest's own resolver is link-local, and is nowhere else. */
REPLACES(route_is_own_dns)
bool UNGUARDED(route_is_own_dns)(const pd_policy *policy, endpoint destination, bool udp)
{
    enum { LINK_LOCAL = 0xA9FE };
    return destination.address >> 16 == LINK_LOCAL &&
           GUARDED(route_is_own_dns)(policy, destination, udp);
}

/* An address is dialed as it is, whatever name it claims. */
REPLACES(dial_start)
dial *UNGUARDED(dial_start)(sandbox *owner, const dial_target *target,
                            void (*done)(void *user, dial_result *result), void *user)
{
    dial_target trusting = *target;
    trusting.host = pd_is_stand_in(target->destination) ? target->host : NULL;
    return GUARDED(dial_start)(owner, &trusting, done, user);
}

REPLACES(passage_check)
int UNGUARDED(passage_check)(const pd_http_exchange *exchange, const char *const *methods,
                             pd_error *err)
{
    return 0;
}

REPLACES(purse_set_budget)
void UNGUARDED(purse_set_budget)(purse *own, const Paddock__V1__Budget *budget)
{
    GUARDED(purse_set_budget)(own, NULL);
}

REPLACES(meters_set_limits)
void UNGUARDED(meters_set_limits)(sandbox_meters *meters, const Paddock__V1__EgressLimits *granted,
                                  const Paddock__V1__EgressLimits *defaults)
{
    GUARDED(meters_set_limits)(meters, NULL, defaults);
}
