/* A grant is the scheduler's signed word that its bearer may use one activation of one sandbox on
 * one host, for a while. */
#pragma once

#include "common/token/token.h"

typedef struct pd_grant {
    const char *tenant_id;
    const char *sandbox_id;
    uint32_t generation;
    const char *host_id;
    int64_t expire_ms; /* Unix time; signing rounds it down to a second */
} pd_grant;

/* The caller frees the result. `now_ms` is Unix time, here and below. */
char *pd_grant_sign(const pd_token_key *key, const pd_grant *grant, int64_t now_ms, pd_error *err);

/* Checks signature and expiry, and fills `grant` with text in `arena`. The caller still compares
 * host, sandbox and generation with its own. `text` may be NULL. Fails with PD_UNAUTHENTICATED. */
int pd_grant_verify(const pd_token_key *key, const char *text, int64_t now_ms, pd_grant *grant,
                    pd_arena *arena, pd_error *err);
