/* Decides which secrets a request gets, and writes them in. It changes nothing but the draft. */
#pragma once

#include "services/egress-gateway/credentials/lease.h"
#include "services/egress-gateway/credentials/loan.h"

/* Of all the headers and the query that values were put into, together. */
#define MAX_REWRITTEN_BYTES (64 * PD_KIB)

typedef struct secret_use {
    const leased *secret;
    bool by_rule; /* and not by its placeholder too */
} secret_use;

typedef struct draft {
    outgoing request; /* its new text holds values, so its arena is the one to wipe */
    secret_use uses[PD_MAX_POLICY_SECRETS];
    size_t use_count;
    const leased *signer; /* AWS credentials with which it has yet to be signed */
    const char *note;     /* why something got no value */
} draft;

/* `held` may be NULL. Fails only if the result is too large. */
int draft_make(draft *made, const outgoing *request, const Paddock__V1__NetworkPolicy *policy,
               const lease *held, pd_arena *arena, pd_error *err);

/* What keeps a secret with this binding from a request that has a host; or NULL. */
const char *binding_obstacle(const Paddock__V1__SecretBinding *binding, const outgoing *request,
                             bool by_rule);

bool has_placeholder(const outgoing *request);

/* The sandbox's own; an empty one until it has any. */
const Paddock__V1__NetworkPolicy *policy_of(const sandbox *owner);

/* The first that matches, or NULL. */
const Paddock__V1__HeaderRule *header_rule_for(const Paddock__V1__NetworkPolicy *policy,
                                               const char *host);

/* Whether it refers to that secret, or to any if `name` is NULL. `rule` may be NULL. */
bool header_rule_uses(const Paddock__V1__HeaderRule *rule, const char *name);
