/* Scopes: what the sandboxes along a chain may be given. A scope that is kept has all that it has
 * inherited, so it is judged alone. NULL is the scope that nothing has narrowed. */
#pragma once

#include "paddock/v1/scope.pb-c.h"
#include "services/scheduler/policy/network.h"

#define MAX_SCOPE_NAMES 64
#define MAX_SCOPE_CEILINGS 8
#define MAX_SCOPE_BYTES (128 * PD_KIB)

enum scope_list { SCOPE_SECRETS, SCOPE_VOLUMES, SCOPE_TOOL_SERVERS, SCOPE_AUDIENCES };

bool scope_admits(const Paddock__V1__Scope *scope, enum scope_list list, const char *name);

/* The rule sets that a request's ceilings include, with commas between. */
const char *scope_includes(const Paddock__V1__Scope *wish, pd_arena *arena);

/* A copy of what a request gives, in normal form. NULL stands for the empty message. */
Paddock__V1__Scope *scope_normal_copy(const Paddock__V1__Scope *given, pd_arena *arena,
                                      pd_error *err);

/* What a normal `wish` comes to below `outer`. Fails if it lists what `outer` does not. */
Paddock__V1__Scope *scope_narrow(const Paddock__V1__Scope *outer, const Paddock__V1__Scope *wish,
                                 struct rule_set_list included, pd_arena *arena, pd_error *err);

/* Adds the scope's ceilings, and one for its tool servers if the policy has tools. */
void scope_bound(const Paddock__V1__Scope *scope, effective_policy *effective, pd_arena *arena);

/* Whether the sandbox's scope admits its volumes and its tokens. */
int scope_check_makeup(const struct sandbox *sandbox, pd_error *err);

/* Whether it admits the policy's secrets, and the sandbox has the tokens that the policy sends. */
int scope_check_policy(const struct sandbox *sandbox, const network_policy *policy, pd_arena *arena,
                       pd_error *err);

/* For a fork: takes from its makeup, and from its parent's policy, the tokens and secrets that its
 * scope does not admit, and every header that needs one. */
void scope_strip(struct sandbox *child, policy_record *record, pd_arena *arena);
