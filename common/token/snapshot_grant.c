#include "common/token/snapshot_grant.h"

#include "common/base/text.h"

enum { TENANT, SNAPSHOT, HOST, ACCESS, QUOTA, CLAIM_COUNT };

static pd_token token_of(const pd_snapshot_grant *grant, pd_claim claims[CLAIM_COUNT])
{
    claims[TENANT] = (pd_claim){"tenant", grant->tenant_id};
    claims[SNAPSHOT] = (pd_claim){"sub", grant->snapshot_id};
    claims[HOST] = (pd_claim){"host", grant->host_id};
    claims[ACCESS] = (pd_claim){"access", grant->write ? "write" : "read"};
    claims[QUOTA] = (pd_claim){"quota", grant->past_quota ? "waived" : "", .optional = true};
    return (pd_token){.issuer = "paddock-scheduler",
                      .audience = "paddock-snapshot-grant-v1",
                      .expire_ms = grant->expire_ms,
                      .claims = claims,
                      .claim_count = CLAIM_COUNT};
}

char *pd_snapshot_grant_sign(const pd_token_key *key, const pd_snapshot_grant *grant,
                             int64_t now_ms, pd_error *err)
{
    pd_claim claims[CLAIM_COUNT];
    pd_token token = token_of(grant, claims);
    return pd_token_sign(key, &token, now_ms, err);
}

int pd_snapshot_grant_verify(const pd_token_key *key, const char *text, int64_t now_ms,
                             pd_snapshot_grant *grant, pd_arena *arena, pd_error *err)
{
    pd_claim claims[CLAIM_COUNT];
    pd_token token = token_of(&(pd_snapshot_grant){0}, claims);
    if (pd_token_verify(key, text, now_ms, &token, arena, err) < 0)
        return pd_wrap(err, "bad snapshot grant");
    *grant = (pd_snapshot_grant){.tenant_id = claims[TENANT].value,
                                 .snapshot_id = claims[SNAPSHOT].value,
                                 .host_id = claims[HOST].value,
                                 .write = pd_text_equal(claims[ACCESS].value, "write"),
                                 .expire_ms = token.expire_ms,
                                 .past_quota = pd_text_equal(claims[QUOTA].value, "waived")};
    return 0;
}
