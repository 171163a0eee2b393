/* The fleet's own tokens: JWTs with ES256. This is the only way to libjwt, which on its own accepts
 * expired tokens, any token when the key is empty, and whatever algorithm the token names.
 *
 * Verifying costs about 0.6 ms, so callers on a hot path cache the result. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"

/* An egress grant with the most secrets and tokens, and the longest chain, takes about 13000. */
#define PD_MAX_TOKEN_LENGTH 16384
/* How far a verifier's clock may lag behind the signer's. Expiry gets no such allowance. */
#define PD_TOKEN_CLOCK_SKEW_MS 60000

/* A P-256 key from a PEM file: a private one signs, a public one verifies. Threads may share it. */
typedef struct pd_token_key pd_token_key;

pd_token_key *pd_token_key_load_private(const char *path, pd_error *err);
pd_token_key *pd_token_key_load_public(const char *path, pd_error *err);
pd_token_key *pd_token_key_parse_private(const char *pem, pd_error *err);
pd_token_key *pd_token_key_parse_public(const char *pem, pd_error *err);
void pd_token_key_free(pd_token_key *key);
PD_DEFINE_CLEANUP(pd_token_key, pd_token_key_free)

typedef struct pd_claim {
    const char *name;
    const char *value;
    bool optional; /* if a token lacks it, it reads as "" */
} pd_claim;

typedef struct pd_token {
    const char *issuer;
    const char *audience;
    int64_t expire_ms; /* Unix time; signing rounds it down to a second */
    int64_t grace_ms;  /* for verifying: how long ago it may have expired */
    pd_claim *claims;
    size_t claim_count;
} pd_token;

/* A token that is valid from `now_ms` on. The caller frees it. */
char *pd_token_sign(const pd_token_key *key, const pd_token *token, int64_t now_ms, pd_error *err);

/* The caller sets the issuer and audience that `token` must have, and the names of its claims. This
 * fills in the expiry and the claims' values, in `arena`. Every failure is PD_UNAUTHENTICATED. */
int pd_token_verify(const pd_token_key *key, const char *text, int64_t now_ms, pd_token *token,
                    pd_arena *arena, pd_error *err);
