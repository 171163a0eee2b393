/* What roles and owners allow within a tenant. An owner that is "" or NULL is the whole tenant. */
#pragma once

#include "common/base/arena.h"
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
