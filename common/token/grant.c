#include "common/token/grant.h"

#include "common/base/text.h"

enum { TENANT, SANDBOX, GENERATION, HOST, CLAIM_COUNT };

static pd_token empty_grant(pd_claim claims[CLAIM_COUNT])
{
    claims[TENANT] = (pd_claim){"tenant"};
    claims[SANDBOX] = (pd_claim){"sub"};
    claims[GENERATION] = (pd_claim){"generation"};
    claims[HOST] = (pd_claim){"host"};
    return (pd_token){.issuer = "paddock-scheduler",
                      .audience = "paddock-grant-v1",
                      .claims = claims,
                      .claim_count = CLAIM_COUNT};
}

char *pd_grant_sign(const pd_token_key *key, const pd_grant *grant, int64_t now_ms, pd_error *err)
{
    pd_autofree char *generation = pd_format("%u", grant->generation);
    pd_claim claims[CLAIM_COUNT];
    pd_token token = empty_grant(claims);
    token.expire_ms = grant->expire_ms;
    claims[TENANT].value = grant->tenant_id;
    claims[SANDBOX].value = grant->sandbox_id;
    claims[GENERATION].value = generation;
    claims[HOST].value = grant->host_id;
    return pd_token_sign(key, &token, now_ms, err);
}

int pd_grant_verify(const pd_token_key *key, const char *text, int64_t now_ms, pd_grant *grant,
                    pd_arena *arena, pd_error *err)
{
    pd_claim claims[CLAIM_COUNT];
    pd_token token = empty_grant(claims);
    if (pd_token_verify(key, text, now_ms, &token, arena, err) < 0)
        return pd_wrap(err, "bad grant");
    uint64_t generation;
    if (pd_parse_unsigned(claims[GENERATION].value, UINT32_MAX, &generation, NULL) < 0)
        return pd_fail(err, PD_UNAUTHENTICATED, "bad grant: its generation is no number");
    *grant = (pd_grant){.tenant_id = claims[TENANT].value,
                        .sandbox_id = claims[SANDBOX].value,
                        .generation = (uint32_t)generation,
                        .host_id = claims[HOST].value,
                        .expire_ms = token.expire_ms};
    return 0;
}
