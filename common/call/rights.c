#include "common/call/rights.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"

static int rank_of(int role)
{
    static const int ranks[] = {
        [PD_ROLE(READ_ONLY)] = 1, [PD_ROLE(MEMBER)] = 2,   [PD_ROLE(APPROVER)] = 3,
        [PD_ROLE(ADMIN)] = 4,     [PD_ROLE(OPERATOR)] = 5,
    };
    return (size_t)role < PD_COUNT(ranks) ? ranks[role] : 0;
}

bool pd_role_includes(int held, int needed)
{
    return rank_of(needed) > 0 && rank_of(held) >= rank_of(needed);
}

char *pd_owner_normalize(const char *given, pd_arena *arena, pd_error *err)
{
    char *owner = pd_text_lower(pd_arena_strdup(arena, given));
    size_t length = strspn(owner, PD_LOWER_CASE_AND_DIGITS "@._+-");
    if (length <= PD_MAX_OWNER && !owner[length])
        return owner;
    pd_error_set(err, PD_INVALID_ARGUMENT, "",
                 "an owner's name has at most %d letters, digits and any of @._+-", PD_MAX_OWNER);
    return NULL;
}

bool pd_owner_admits(const char *owner, const char *user)
{
    return pd_text_empty(owner) || pd_text_equal(owner, user);
}

int pd_owner_check(const char *owner, int role, const char *user, const char *kind,
                   const char *name, pd_error *err)
{
    if (pd_owner_admits(owner, user) || pd_role_includes(role, PD_ROLE(ADMIN)))
        return 0;
    return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_NOT_OWNER,
                          "%s %s belongs to %s; use a key of that owner, or an admin's", kind, name,
                          owner);
}

static bool only_looks(const pd_chain *user, const pd_method *method)
{
    return pd_chain_agent(user) && method->backend != PADDOCK__V1__BACKEND__BACKEND_SCHEDULER &&
           method->backend != PADDOCK__V1__BACKEND__BACKEND_SANDBOX;
}

int pd_role_for_call(int role, const pd_chain *user, const pd_method *method)
{
    return only_looks(user, method) ? PD_ROLE(READ_ONLY) : role;
}

int pd_agent_check_method(const pd_chain *user, const pd_method *method, pd_error *err)
{
    if (!only_looks(user, method) || method->role == PD_ROLE(READ_ONLY))
        return 0;
    return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_OUT_OF_SCOPE,
                          "%s is not open to an agent's key, which only works with its sandboxes",
                          method->name);
}

int pd_agent_check_sandbox(const pd_chain *user, const pd_chain *sandbox, const char *sandbox_id,
                           pd_error *err)
{
    if (!pd_chain_agent(user) || pd_chain_descends(sandbox, user))
        return 0;
    return pd_fail_reason(
        err, PD_PERMISSION_DENIED, PD_REASON_OUT_OF_SCOPE,
        "sandbox %s was not made with this agent's key, or with one minted from it", sandbox_id);
}
