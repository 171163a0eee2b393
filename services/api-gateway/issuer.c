#include "services/api-gateway/issuer.h"

#include <string.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/json/json.h"
#include "common/stream/unary.h"
#include "common/token/issuer_path.h"
#include "paddock/internal/v1/issuer.methods.h"

#define JSON_TYPE "application/json"

static void reply_json(pd_http_exchange *exchange, int status, json_t *taken)
{
    pd_auto(json_t) json_t *value = taken;
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(value, 0, &text);
    pd_http_reply(exchange, status, JSON_TYPE, text.data, text.length);
}

static void refuse(pd_http_exchange *exchange, int status, const char *message)
{
    reply_json(exchange, status, json_pack("{ss}", "message", message));
}

/* Of OpenID Connect's fields, those that services which federate with an issuer ask for. */
static json_t *describe(const Paddock__V1__Issuer *issuer)
{
    return json_pack("{ss ss s[s] s[s] s[s] s[ssssssssss]}", "issuer", issuer->url, "jwks_uri",
                     issuer->jwks_url, "response_types_supported", "id_token",
                     "subject_types_supported", "public", "id_token_signing_alg_values_supported",
                     "RS256", "claims_supported", "iss", "sub", "aud", "iat", "nbf", "exp",
                     "tenant_id", "sandbox_id", "owner", "chain");
}

static const char *document_of(const pd_http_exchange *exchange)
{
    return strchrnul(exchange->path + strlen(PD_ISSUER_PATH), '/');
}

/* Other causes name internal addresses, and the caller may be anyone. */
static void refuse_for(pd_http_exchange *exchange, const pd_error *cause)
{
    if (cause && cause->code == PD_NOT_FOUND)
        refuse(exchange, 404, "there is no such issuer; 'paddock issuer show' gives a tenant's");
    else if (cause && cause->code == PD_RESOURCE_EXHAUSTED)
        refuse(exchange, 429, cause->message);
    else
        refuse(exchange, 503, "the issuer's keys cannot be read now; try again");
}

static void answer(void *user, const void *response, const pd_error *cause)
{
    pd_http_exchange *exchange = user;
    const Paddock__Internal__V1__FindIssuerResponse *found = response;
    if (!found || !found->issuer) {
        refuse_for(exchange, cause);
        return;
    }
    pd_http_add_header(exchange, "cache-control", "public, max-age=60");
    if (pd_text_equal(document_of(exchange), PD_ISSUER_JWKS))
        pd_http_reply(exchange, 200, JSON_TYPE, found->issuer->jwks, strlen(found->issuer->jwks));
    else
        reply_json(exchange, 200, describe(found->issuer));
}

bool issuer_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange)
{
    const char *rest = pd_text_after(exchange->path, PD_ISSUER_PATH);
    if (!rest)
        return false;
    const char *document = document_of(exchange);
    Paddock__Internal__V1__FindIssuerRequest request =
        PADDOCK__INTERNAL__V1__FIND_ISSUER_REQUEST__INIT;
    request.tenant_id = pd_arena_copy(&exchange->arena, rest, (size_t)(document - rest));
    if (!pd_text_is_name(request.tenant_id, PD_ID_SIZE) ||
        !(pd_text_equal(document, PD_ISSUER_JWKS) ||
          pd_text_equal(document, PD_ISSUER_DISCOVERY))) {
        refuse(exchange, 404, "an issuer has " PD_ISSUER_DISCOVERY " and " PD_ISSUER_JWKS);
    } else if (!pd_text_equal(exchange->method, "GET") &&
               !pd_text_equal(exchange->method, "HEAD")) {
        pd_http_add_header(exchange, "allow", "GET, HEAD");
        refuse(exchange, 405, "use GET");
    } else {
        pd_unary_start(dispatcher_find_issuer(dispatcher, exchange->peer), &request.base,
                       pd_method_find_issuer.response, 0, answer, exchange);
    }
    return true;
}
