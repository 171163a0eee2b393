/* A volume grant is the scheduler's signed word that one host may read or write one volume for one
 * activation of one sandbox, for a while. */
#pragma once

#include "common/token/grant.h"

typedef struct pd_volume_grant {
    pd_grant sandbox;
    const char *volume_id;
    bool write; /* it may then read too */
} pd_volume_grant;

/* The caller frees the result. `now_ms` is Unix time, here and below. */
char *pd_volume_grant_sign(const pd_token_key *key, const pd_volume_grant *grant, int64_t now_ms,
                           pd_error *err);

/* Checks signature and expiry, and fills `grant` with text in `arena`. The caller still compares
 * the host with its peer. Fails with PD_UNAUTHENTICATED. */
int pd_volume_grant_verify(const pd_token_key *key, const char *text, int64_t now_ms,
                           pd_volume_grant *grant, pd_arena *arena, pd_error *err);
