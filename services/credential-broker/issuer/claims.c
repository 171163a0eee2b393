#include "services/credential-broker/issuer/claims.h"

#include <string.h>

#include "common/token/base64url.h"
#include "common/token/issuer_path.h"

char *claims_issuer(const char *base, const char *tenant_id, pd_arena *arena)
{
    int length = (int)strlen(base);
    while (length > 0 && base[length - 1] == '/')
        length--;
    return pd_arena_format(arena, "%.*s" PD_ISSUER_PATH "%s", length, base, tenant_id);
}

static void put_unless_empty(json_t *object, const char *name, const char *text)
{
    if (*text)
        json_object_set_new(object, name, json_string(text));
}

static json_t *describe_chain(const pd_chain *chain)
{
    json_t *links = json_array();
    for (size_t i = 0; i < chain->n_links; i++) {
        const Paddock__V1__Link *link = chain->links[i];
        json_t *object =
            json_pack("{ss ss}", "kind", pd_chain_kind_name(link->kind), "id", link->id);
        put_unless_empty(object, "name", link->name);
        put_unless_empty(object, "provider", link->provider);
        json_array_append_new(links, object);
    }
    return links;
}

static void write_part(pd_buffer *out, json_t *taken)
{
    pd_auto(json_t) json_t *object = taken;
    pd_autofree char *text = json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS);
    pd_assert(text);
    pd_base64url_encode(out, text, strlen(text));
}

void claims_write(pd_buffer *out, const char *base, const char *key_id,
                  const pd_egress_grant *grant, const char *audience, int64_t period)
{
    pd_autoarena pd_arena arena = {0};
    const char *tenant_id = grant->sandbox.tenant_id;
    json_int_t start = period * TOKEN_PERIOD_SECONDS - TOKEN_BACKDATING_SECONDS;
    json_int_t end = (period + 2) * TOKEN_PERIOD_SECONDS;
    json_t *claims =
        json_pack("{ss ss ss sI sI sI ss ss so}", "iss", claims_issuer(base, tenant_id, &arena),
                  "sub", pd_chain_spiffe_id(grant->chain, tenant_id, &arena), "aud", audience,
                  "iat", start, "nbf", start, "exp", end, "tenant_id", tenant_id, "sandbox_id",
                  grant->sandbox.sandbox_id, "chain", describe_chain(grant->chain));
    put_unless_empty(claims, "owner", grant->owner);
    if (grant->chain->omitted_forks)
        json_object_set_new(claims, "omitted_forks", json_integer(grant->chain->omitted_forks));
    write_part(out, json_pack("{ss ss ss}", "alg", "RS256", "typ", "JWT", "kid", key_id));
    pd_buffer_append_text(out, ".");
    write_part(out, claims);
}
