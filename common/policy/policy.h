/* Network policies: their normal form, and the verdicts that follow from them. All of it is pure.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/arena.h"
#include "paddock/v1/network.pb-c.h"
#include "paddock/v1/secrets.pb-c.h"

#define PD_MAX_POLICY_RULES 256
/* Hosts, CIDRs, ports, methods and paths, in all of a policy's own rules. */
#define PD_MAX_POLICY_ENTRIES 2000
#define PD_MAX_POLICY_SIZE (64 * PD_KIB)
#define PD_DEFAULT_ASK_SECONDS 600
#define PD_MAX_ASK_SECONDS (24 * 3600)
#define PD_MAX_HEADER_RULES 32
#define PD_MAX_SET_HEADERS 32 /* in each of those */

/* These check what a user wrote, and rewrite it in place, with new text in `arena`. They fail with
 * PD_INVALID_ARGUMENT and reason POLICY_INVALID, naming the field and showing the right form. */
int pd_policy_normalize(Paddock__V1__NetworkPolicy *policy, bool is_ceiling, pd_arena *arena,
                        pd_error *err);
int pd_rule_set_normalize(Paddock__V1__RuleSet *set, pd_arena *arena, pd_error *err);
int pd_network_grant_normalize(Paddock__V1__NetworkGrant *grant, pd_arena *arena, pd_error *err);
int pd_binding_normalize(Paddock__V1__SecretBinding *binding, pd_arena *arena, pd_error *err);

/* A copy of a normal policy with its included sets put in place, as EffectivePolicy has it. It
 * shares memory with both. Fails with PD_NOT_FOUND and reason RULE_SET_NOT_FOUND. */
Paddock__V1__NetworkPolicy *pd_policy_expand(const Paddock__V1__NetworkPolicy *policy,
                                             Paddock__V1__RuleSet *const *sets, size_t set_count,
                                             pd_arena *arena, pd_error *err);

/* The secrets that a policy lists or that its `set_headers` name, each once; ended by NULL. */
const char **pd_policy_secret_names(const Paddock__V1__NetworkPolicy *policy, pd_arena *arena);
/* The same, and the identity tokens in its `set_headers`, each after PD_TOKEN_LEASE_PREFIX. */
const char **pd_policy_lease_names(const Paddock__V1__NetworkPolicy *policy, pd_arena *arena);

/* An effective policy, ready for verdicts. It keeps its own copy, and never changes. */
typedef struct pd_policy pd_policy;

/* `closed` has CIDRs of the host and the fleet, besides the ranges that are always closed. */
pd_policy *pd_policy_compile(const Paddock__V1__EffectivePolicy *effective, char *const *closed,
                             size_t closed_count, pd_error *err);
void pd_policy_free(pd_policy *policy);
PD_DEFINE_CLEANUP(pd_policy, pd_policy_free)

const Paddock__V1__EffectivePolicy *pd_policy_source(const pd_policy *policy);

/* What is known of some traffic so far. IPv4 addresses are in host order, here and below. */
typedef struct pd_traffic {
    const char *host; /* from pd_host_from_wire; NULL if the guest gave only an address */
    /* Where the gateway would connect; 0 until it has resolved `host`. The closed ranges, and
     * CIDRs other than 0.0.0.0/0, are judged only once it is known, so ask again then. A resolver
     * can answer 0.0.0.0, so ask pd_policy_reaches too. */
    uint32_t address;
    uint16_t port;
    bool udp;
    const char *method; /* NULL for a connection, whose requests are judged one by one later */
    const char *path;   /* as sent, without the query */
} pd_traffic;

/* From the least strict to the most. The strictest that any layer asks for counts. */
typedef enum pd_handling {
    PD_HANDLE_RELAY,      /* any bytes */
    PD_HANDLE_CHECK_NAME, /* unopened TLS, whose server name must agree */
    PD_HANDLE_INSPECT,    /* HTTP, request by request */
} pd_handling;

typedef struct pd_verdict {
    bool allowed;
    pd_handling handling;
    const char *rule;   /* that decided; it lasts as long as the policy */
    const char *detail; /* for a refusal: why, and what would allow it; in `arena` */
    /* Not 0 if a request is allowed only once it is approved: how long it may wait for that. */
    uint32_t ask_seconds;
} pd_verdict;

/* A connection is allowed if some request on it could be. */
pd_verdict pd_policy_judge(const pd_policy *policy, const pd_traffic *traffic, pd_arena *arena);

typedef enum pd_lookup {
    PD_LOOKUP_DENIED,   /* no traffic to it could be allowed: never ask outside */
    PD_LOOKUP_STAND_IN, /* verdicts depend on the name: the guest gets its stand-in address */
    PD_LOOKUP_REAL,     /* every layer allows it as it allows any name: it gets real answers */
} pd_lookup;

pd_lookup pd_policy_judge_lookup(const pd_policy *policy, const char *host);

/* Whether some verdict on this port depends on a name or a request, so that a connection that is
 * allowed by its address should first be looked at for a TLS name or a Host. */
bool pd_policy_minds_names(const pd_policy *policy, uint16_t port);

/* The grant's address for `host`, or 0. */
uint32_t pd_policy_static_host(const pd_policy *policy, const char *host);

/* Whether the address is outside the closed ranges, or the grant opens it. Whatever fetches on a
 * tenant's behalf must ask this of the very address that it connects to. */
bool pd_policy_reaches(const pd_policy *policy, uint32_t address, uint16_t port);
