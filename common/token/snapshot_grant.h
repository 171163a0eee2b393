/* A snapshot grant is the scheduler's signed word that one host may read or write one snapshot of
 * one tenant, for a while. */
#pragma once

#include "common/token/token.h"

/* Stands for the host in a grant to the template-builder. No host's id can have a dot. */
#define PD_GRANT_HOLDER_BUILDER "template-builder.service"

typedef struct pd_snapshot_grant {
    const char *tenant_id;
    const char *snapshot_id;
    const char *host_id;
    bool write;        /* it may then read too */
    int64_t expire_ms; /* Unix time; signing rounds it down to a second */
    bool past_quota;   /* the write counts against the tenant's quota, but is not refused by it */
} pd_snapshot_grant;

/* The caller frees the result. `now_ms` is Unix time, here and below. */
char *pd_snapshot_grant_sign(const pd_token_key *key, const pd_snapshot_grant *grant,
                             int64_t now_ms, pd_error *err);

/* Checks signature and expiry, and fills `grant` with text in `arena`. The caller still compares
 * host and snapshot with its own. Fails with PD_UNAUTHENTICATED. */
int pd_snapshot_grant_verify(const pd_token_key *key, const char *text, int64_t now_ms,
                             pd_snapshot_grant *grant, pd_arena *arena, pd_error *err);
