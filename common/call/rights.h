/* What roles, owners and chains allow within a tenant. An owner that is "" or NULL is the whole
 * tenant. */
#pragma once

#include "common/base/arena.h"
#include "common/chain/chain.h"
#include "common/message/method.h"
#include "paddock/v1/options.pb-c.h"

#define PD_ROLE(name) PADDOCK__V1__ROLE__ROLE_##name

#define PD_MAX_OWNER 128

/* Whether `held` may do all that `needed` may. Roles' numbers do not tell. False if either is no
 * role. */
bool pd_role_includes(int held, int needed);

/* Checks a name that a user gave, and returns it as it is kept, in lower case; or NULL. */
char *pd_owner_normalize(const char *given, pd_arena *arena, pd_error *err);

/* Whether what `owner` owns is open to `user` without regard to roles. */
bool pd_owner_admits(const char *owner, const char *user);

/* Whether a key with this role and owner may use something of `owner`'s. The refusal has the reason
 * NOT_OWNER, and calls it by `kind` and `name`. */
int pd_owner_check(const char *owner, int role, const char *user, const char *kind,
                   const char *name, pd_error *err);

/* The role with which a key makes a call that is open to it. Outside the scheduler and its
 * sandboxes an agent's only reads, so it is not shown what a member is, such as a volume's access
 * token. */
int pd_role_for_call(int role, const pd_chain *user, const pd_method *method);

/* These two refuse only a `user` that is an agent's key, with the reason OUT_OF_SCOPE. */

/* It may look at anything, and change only sandboxes. So a new kind of call is closed to it. */
int pd_agent_check_method(const pd_chain *user, const pd_method *method, pd_error *err);

/* It may use only the sandboxes that have it on their chain. */
int pd_agent_check_sandbox(const pd_chain *user, const pd_chain *sandbox, const char *sandbox_id,
                           pd_error *err);
