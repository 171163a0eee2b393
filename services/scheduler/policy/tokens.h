/* The identity tokens that a sandbox has: names, in any letter case, and their audiences. */
#pragma once

#include "common/message/message.h"
#include "services/scheduler/policy/network.h"

#define MAX_SANDBOX_TOKENS 8
#define MAX_AUDIENCE 256

int tokens_check_audience(const char *audience, pd_error *err);

/* Checks a request's, and puts them in the place of any that `makeup` has. */
int tokens_adopt(pd_string_map given, sandbox_makeup *makeup, pd_arena *arena, pd_error *err);

/* NULL if it has no such token. */
const char *tokens_audience(const sandbox_makeup *makeup, const char *name);

/* Those that the policy sends, as pd_egress_grant has them. */
const char *tokens_for_grant(const sandbox_makeup *makeup, const network_policy *policy,
                             pd_arena *arena);
