/* A policy that a request gives for a sandbox, on its way into the sandbox's record. */
#pragma once

#include "services/scheduler/api/call.h"
#include "services/scheduler/policy/network.h"

struct proposal {
    policy_record *record; /* NULL if it is refused */
    pd_error refusal;
    Paddock__V1__Secret **secrets; /* those that it names */
    size_t secret_count;
};

/* Before the call's transaction: checks the policy, which may be NULL, and asks the broker about
 * any secrets that it names. A refusal waits for proposal_adopt, so that the repeat of a call that
 * has succeeded gets its result whatever has become of those secrets. */
void proposal_prepare(struct proposal *proposal, const struct call *call,
                      const network_policy *given);

/* Gives the policy to a sandbox that is new or locked, if its secrets are open to the sandbox's
 * owner and scope. Save it afterwards. */
int proposal_adopt(pd_db_transaction *transaction, const struct call *call,
                   const struct proposal *proposal, struct sandbox *sandbox, pd_error *err);

/* Fails unless the rule sets that the policy includes exist, and holds them until the transaction
 * ends. */
int proposal_hold_rule_sets(pd_db_transaction *transaction, const network_policy *policy,
                            pd_arena *arena, pd_error *err);
