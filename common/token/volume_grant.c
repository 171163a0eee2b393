#include "common/token/volume_grant.h"

#include "common/base/text.h"

enum { TENANT, SANDBOX, GENERATION, HOST, VOLUME, ACCESS, CLAIM_COUNT };

static pd_token token_of(const pd_volume_grant *grant, const char *generation,
                         pd_claim claims[CLAIM_COUNT])
{
    claims[TENANT] = (pd_claim){"tenant", grant->sandbox.tenant_id};
    claims[SANDBOX] = (pd_claim){"sub", grant->sandbox.sandbox_id};
    claims[GENERATION] = (pd_claim){"generation", generation};
    claims[HOST] = (pd_claim){"host", grant->sandbox.host_id};
    claims[VOLUME] = (pd_claim){"volume", grant->volume_id};
    claims[ACCESS] = (pd_claim){"access", grant->write ? "write" : "read"};
    return (pd_token){.issuer = "paddock-scheduler",
                      .audience = "paddock-volume-grant-v1",
                      .expire_ms = grant->sandbox.expire_ms,
                      .claims = claims,
                      .claim_count = CLAIM_COUNT};
}

char *pd_volume_grant_sign(const pd_token_key *key, const pd_volume_grant *grant, int64_t now_ms,
                           pd_error *err)
{
    pd_autofree char *generation = pd_format("%u", grant->sandbox.generation);
    pd_claim claims[CLAIM_COUNT];
    pd_token token = token_of(grant, generation, claims);
    return pd_token_sign(key, &token, now_ms, err);
}

int pd_volume_grant_verify(const pd_token_key *key, const char *text, int64_t now_ms,
                           pd_volume_grant *grant, pd_arena *arena, pd_error *err)
{
    pd_claim claims[CLAIM_COUNT];
    pd_token token = token_of(&(pd_volume_grant){0}, NULL, claims);
    if (pd_token_verify(key, text, now_ms, &token, arena, err) < 0)
        return pd_wrap(err, "bad volume grant");
    uint64_t generation;
    if (pd_parse_unsigned(claims[GENERATION].value, UINT32_MAX, &generation, NULL) < 0)
        return pd_fail(err, PD_UNAUTHENTICATED, "bad volume grant: its generation is no number");
    *grant = (pd_volume_grant){.sandbox = {.tenant_id = claims[TENANT].value,
                                           .sandbox_id = claims[SANDBOX].value,
                                           .generation = (uint32_t)generation,
                                           .host_id = claims[HOST].value,
                                           .expire_ms = token.expire_ms},
                               .volume_id = claims[VOLUME].value,
                               .write = pd_text_equal(claims[ACCESS].value, "write")};
    return 0;
}
