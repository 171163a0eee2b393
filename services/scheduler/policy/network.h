/* What the scheduler decides about network policies. common/policy has their form and meaning. */
#pragma once

#include "common/call/caller.h"
#include "common/policy/policy.h"
#include "services/scheduler/policy/sandbox.h"

#define MAX_RULE_SETS 1000
/* A response takes no further policy or rule set beyond this, so it always fits a message. */
#define MAX_BATCH_BYTES (512 * PD_KIB)

#define CEILING_INSTALLATION PADDOCK__V1__CEILING_KIND__CEILING_KIND_INSTALLATION
#define CEILING_TENANT PADDOCK__V1__CEILING_KIND__CEILING_KIND_TENANT

typedef Paddock__V1__NetworkPolicy network_policy;
typedef Paddock__V1__EffectivePolicy effective_policy;
typedef Paddock__Internal__V1__PolicyRecord policy_record;

struct rule_set_list {
    Paddock__V1__RuleSet **items;
    size_t count;
};

/* What bounds every sandbox of a tenant. */
struct bounds {
    Paddock__V1__Ceiling **ceilings; /* the installation's first */
    size_t ceiling_count;
    Paddock__V1__NetworkGrant *grant;
    struct rule_set_list rule_sets; /* those that the ceilings include */
};

/* A copy in normal form. NULL stands for the policy that allows nothing. */
network_policy *network_normal_copy(const network_policy *given, bool is_ceiling, pd_arena *arena,
                                    pd_error *err);

/* The names of the rule sets that it includes, with commas between. */
const char *network_includes(const network_policy *policy, pd_arena *arena);

/* `secrets` describes each secret that the policy names. Fails if one cannot serve as it is used.
 */
policy_record *network_record(network_policy *policy, Paddock__V1__Secret *const *secrets,
                              size_t secret_count, pd_arena *arena, pd_error *err);

/* `included` has the rule sets of `policy`. The result shares memory with all three. */
effective_policy *network_effective(const network_policy *policy, struct rule_set_list included,
                                    const struct bounds *bounds, pd_arena *arena, pd_error *err);

/* Allows nothing, and gives `why` as the name of the rule. */
effective_policy *network_closed(const char *why, pd_arena *arena);

/* Replaces the values of its header rules, which may be credentials, unless the caller could have
 * written them for that sandbox. */
void network_hide_from(const pd_caller *caller, const struct sandbox *sandbox,
                       network_policy *policy);

int network_check_ceiling_change(const pd_caller *caller,
                                 const Paddock__V1__SetCeilingRequest *request, pd_error *err);

/* For how long from `now` a host may let traffic out: until shortly before it could be given up. */
uint32_t network_lease_ms(int64_t heartbeat_time, int64_t host_lease_ms, int64_t now);
