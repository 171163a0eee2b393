/* What the commands that explain a policy file's verdicts share. */
#pragma once

#include "cli/client/client.h"
#include "common/policy/policy.h"

enum { EXIT_DENIED = 3 };

/* Puts in the fleet's rule sets, ceilings and grant, if there is a fleet. */
pd_policy *policy_in_effect(const cli_call *call, Paddock__V1__NetworkPolicy *policy, bool offline,
                            bool *with_fleet, pd_error *err);
