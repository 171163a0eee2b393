/* An egress grant is the scheduler's signed word that one host's gateway carries one sandbox's
 * traffic, and may use these secrets for it, for a while. */
#pragma once

#include "common/chain/chain.h"
#include "common/token/grant.h"

typedef struct pd_egress_grant {
    pd_grant sandbox;
    const char *const *secret_names; /* ended by NULL */
    const char *owner;               /* the sandbox's; NULL reads back as "" */
    const pd_chain *chain;           /* NULL reads back as one without links */
    /* A line "<name> <audience>\n" for each identity token that it may send; NULL reads as "". */
    const char *tokens;
    const char *budget; /* from pd_budget_to_claim; NULL reads back as "" */
} pd_egress_grant;

/* The caller frees the result. `now_ms` is Unix time, here and below. */
char *pd_egress_grant_sign(const pd_token_key *key, const pd_egress_grant *grant, int64_t now_ms,
                           pd_error *err);

/* Checks the signature, and that it expired no more than `grace_ms` ago. Fills `grant` with text in
 * `arena`. The caller still compares the host with its peer. Fails with PD_UNAUTHENTICATED. */
int pd_egress_grant_verify(const pd_token_key *key, const char *text, int64_t now_ms,
                           int64_t grace_ms, pd_egress_grant *grant, pd_arena *arena,
                           pd_error *err);
