#include "common/token/egress_grant.h"

#include <string.h>

#include "common/base/buffer.h"
#include "common/base/text.h"

/* No secret's name has one. */
#define SEPARATOR " "

enum { TENANT, SANDBOX, GENERATION, HOST, SECRETS, OWNER, CHAIN, TOKENS, BUDGET, CLAIM_COUNT };

static pd_token token_of(const pd_egress_grant *grant, const char *generation, const char *secrets,
                         pd_claim claims[CLAIM_COUNT], pd_arena *arena)
{
    const pd_grant *sandbox = &grant->sandbox;
    claims[TENANT] = (pd_claim){"tenant", sandbox->tenant_id};
    claims[SANDBOX] = (pd_claim){"sub", sandbox->sandbox_id};
    claims[GENERATION] = (pd_claim){"generation", generation};
    claims[HOST] = (pd_claim){"host", sandbox->host_id};
    claims[SECRETS] = (pd_claim){"secrets", secrets};
    claims[OWNER] = (pd_claim){"owner", grant->owner ? grant->owner : "", .optional = true};
    claims[CHAIN] = (pd_claim){"chain", pd_chain_pack(grant->chain, arena), .optional = true};
    claims[TOKENS] = (pd_claim){"tokens", grant->tokens ? grant->tokens : "", .optional = true};
    claims[BUDGET] = (pd_claim){"budget", grant->budget ? grant->budget : "", .optional = true};
    return (pd_token){.issuer = "paddock-scheduler",
                      .audience = "paddock-egress-grant-v1",
                      .expire_ms = sandbox->expire_ms,
                      .claims = claims,
                      .claim_count = CLAIM_COUNT};
}

char *pd_egress_grant_sign(const pd_token_key *key, const pd_egress_grant *grant, int64_t now_ms,
                           pd_error *err)
{
    pd_autobuffer pd_buffer secrets = {0};
    for (const char *const *name = grant->secret_names; name && *name; name++) {
        if (strstr(*name, SEPARATOR)) {
            pd_error_set(err, PD_INVALID_ARGUMENT, "", "'%.64s' is no name of a secret", *name);
            return NULL;
        }
        pd_buffer_printf(&secrets, "%s" SEPARATOR, *name);
    }
    pd_autofree char *generation = pd_format("%u", grant->sandbox.generation);
    pd_claim claims[CLAIM_COUNT];
    pd_autoarena pd_arena arena = {0};
    pd_token token = token_of(grant, generation, pd_buffer_text(&secrets), claims, &arena);
    return pd_token_sign(key, &token, now_ms, err);
}

static const char **split_names(const char *text, pd_arena *arena)
{
    const char **names = pd_arena_array(arena, strlen(text) / 2 + 2, sizeof *names);
    char *rest = pd_arena_strdup(arena, text);
    for (const char **name = names; (*name = strtok_r(NULL, SEPARATOR, &rest));)
        name++;
    return names;
}

int pd_egress_grant_verify(const pd_token_key *key, const char *text, int64_t now_ms,
                           int64_t grace_ms, pd_egress_grant *grant, pd_arena *arena, pd_error *err)
{
    pd_claim claims[CLAIM_COUNT];
    pd_token token = token_of(&(pd_egress_grant){0}, NULL, NULL, claims, arena);
    token.grace_ms = grace_ms;
    if (pd_token_verify(key, text, now_ms, &token, arena, err) < 0)
        return pd_wrap(err, "bad egress grant");
    uint64_t generation;
    if (pd_parse_unsigned(claims[GENERATION].value, UINT32_MAX, &generation, NULL) < 0)
        return pd_fail(err, PD_UNAUTHENTICATED, "bad egress grant: its generation is no number");
    *grant = (pd_egress_grant){.sandbox = {.tenant_id = claims[TENANT].value,
                                           .sandbox_id = claims[SANDBOX].value,
                                           .generation = (uint32_t)generation,
                                           .host_id = claims[HOST].value,
                                           .expire_ms = token.expire_ms},
                               .secret_names = split_names(claims[SECRETS].value, arena),
                               .owner = claims[OWNER].value,
                               .chain = pd_chain_unpack(claims[CHAIN].value, arena, err),
                               .tokens = claims[TOKENS].value,
                               .budget = claims[BUDGET].value};
    return grant->chain ? 0 : pd_wrap(err, "bad egress grant");
}
