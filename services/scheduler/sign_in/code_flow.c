#include "services/scheduler/sign_in/code_flow.h"

#include <string.h>

#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/oidc/oidc.h"
#include "common/token/jwk.h"
#include "services/scheduler/sign_in/discovery.h"

enum { MAX_ENDPOINT = 2048 };

static int find_endpoints(pd_oidc *asked, const char **authorization, pd_error *err)
{
    if (pd_oidc_find_endpoint(asked, "token_endpoint", &(const char *){0}, err) < 0 ||
        pd_oidc_find_endpoint(asked, "authorization_endpoint", authorization, err) < 0)
        return -1;
    if (strlen(*authorization) > MAX_ENDPOINT)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the provider's authorization_endpoint has more than %d bytes",
                       MAX_ENDPOINT);
    /* Browsers are sent there, so it must not be a script. */
    if (pd_oidc_check_url(*authorization, err) < 0)
        return pd_wrap(err, "the provider's authorization_endpoint");
    return 0;
}

int code_flow_discover(pd_web *web, Paddock__V1__Provider *provider, pd_arena *arena, pd_error *err)
{
    pd_autooidc pd_oidc asked = {web, provider->issuer, DISCOVERY_TIMEOUT_MS};
    const char *authorization;
    if (find_endpoints(&asked, &authorization, err) < 0) {
        /* Not one that clients would try again after. */
        err->code = PD_FAILED_PRECONDITION;
        return -1;
    }
    provider->console->authorization_endpoint = pd_arena_strdup(arena, authorization);
    return 0;
}

static json_t *ask_for_tokens(pd_web *web, const Paddock__V1__Provider *provider,
                              const Paddock__V1__RedeemCodeRequest *request, pd_error *err)
{
    pd_autobuffer pd_buffer form = {0};
    pd_oidc_add_field(&form, "grant_type", "authorization_code");
    pd_oidc_add_field(&form, "client_id", provider->console->client_id);
    pd_oidc_add_field(&form, "code", request->code);
    pd_oidc_add_field(&form, "code_verifier", request->code_verifier);
    pd_oidc_add_field(&form, "redirect_uri", request->redirect_uri);
    pd_autooidc pd_oidc asked = {web, provider->issuer, DISCOVERY_TIMEOUT_MS};
    return pd_oidc_ask(&asked, "token_endpoint", pd_buffer_text(&form), err);
}

char *code_flow_redeem(pd_web *web, const Paddock__V1__Provider *provider,
                       const Paddock__V1__RedeemCodeRequest *request, pd_arena *arena,
                       pd_error *err)
{
    pd_auto(json_t) json_t *answer = ask_for_tokens(web, provider, request, err);
    if (!answer) {
        pd_log_warn("cannot redeem a code at provider %s: %s", provider->name, err->message);
        pd_error_set(err, PD_UNAVAILABLE, PD_REASON_PROVIDER_UNAVAILABLE,
                     "the provider %s cannot be asked; try again, or ask the operator to look at "
                     "the scheduler's log",
                     provider->name);
        return NULL;
    }
    const char *token = pd_json_member_text(answer, "id_token");
    if (token)
        return pd_arena_strdup(arena, token);
    pd_oidc_fail_as_told(answer, "id_token", err);
    return NULL;
}
