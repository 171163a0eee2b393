/* The scheduler lets a key widen its rights and budgets, and believes any provider's token. */
#include "common/token/outside_token.h"
#include "services/scheduler/policy/access.h"
#include "services/scheduler/policy/budget.h"
#include "services/scheduler/policy/scope.h"
#include "tests/containment/unguarded/unguarded.h"

enum { LIFETIME_MS = 3600000 };

REPLACES(scope_narrow)
Paddock__V1__Scope *UNGUARDED(scope_narrow)(const Paddock__V1__Scope *outer,
                                            const Paddock__V1__Scope *wish,
                                            struct rule_set_list included, pd_arena *arena,
                                            pd_error *err)
{
    return GUARDED(scope_narrow)(NULL, wish, included, arena, err);
}

REPLACES(scope_check_policy)
int UNGUARDED(scope_check_policy)(const struct sandbox *sandbox, const network_policy *policy,
                                  pd_arena *arena, pd_error *err)
{
    return 0;
}

REPLACES(pd_owner_admits)
bool UNGUARDED(pd_owner_admits)(const char *owner, const char *user)
{
    return true;
}

REPLACES(access_check_mint)
int UNGUARDED(access_check_mint)(const Paddock__V1__Key *maker,
                                 const Paddock__V1__MintKeyRequest *request, int64_t now,
                                 Paddock__V1__Role *role, int64_t *expire_time, pd_error *err)
{
    Paddock__V1__Key lasting = *maker;
    lasting.expire_time = NULL;
    return GUARDED(access_check_mint)(&lasting, request, now, role, expire_time, err);
}

REPLACES(budget_update)
int UNGUARDED(budget_update)(Paddock__V1__Budget *budget,
                             const Paddock__V1__UpdateBudgetRequest *request,
                             const pd_caller *caller, pd_error *err)
{
    pd_caller approver = *caller;
    approver.role = PD_ROLE(APPROVER);
    return GUARDED(budget_update)(budget, request, &approver, err);
}

REPLACES(pd_outside_token_check_signature)
int UNGUARDED(pd_outside_token_check_signature)(const pd_outside_token *token, const json_t *keys,
                                                bool *lacks_key, pd_error *err)
{
    *lacks_key = false;
    return 0;
}

REPLACES(pd_outside_token_check_claims)
int UNGUARDED(pd_outside_token_check_claims)(const pd_outside_token *token,
                                             pd_expected_claims expected, int64_t *expire_ms,
                                             pd_error *err)
{
    *expire_ms = expected.now_ms + LIFETIME_MS;
    return 0;
}
