/* BrowserSignInService. Its callers may be anyone. */
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "paddock/internal/v1/browser.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/sign_in/code_flow.h"
#include "services/scheduler/store/providers.h"

/* However slow a provider is, strangers tie up no more threads than this. */
enum { MAX_REDEMPTIONS = 16 };

static atomic_uint redemptions;

static Paddock__V1__Provider *public_part(const Paddock__V1__Provider *provider, pd_arena *arena)
{
    Paddock__V1__Provider *part = pd_arena_new(arena, Paddock__V1__Provider);
    paddock__v1__provider__init(part);
    part->name = provider->name;
    part->issuer = provider->issuer;
    part->console = provider->console;
    return part;
}

static int list_browser_providers(pd_rpc_context *context,
                                  const Paddock__V1__ListBrowserProvidersRequest *request,
                                  Paddock__V1__ListBrowserProvidersResponse *response,
                                  pd_error *err)
{
    (void)request;
    const struct scheduler *scheduler = context->user;
    size_t count;
    if (providers_list(scheduler->db, &response->providers, &count, context->arena, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (response->providers[i]->console)
            response->providers[response->n_providers++] =
                public_part(response->providers[i], context->arena);
    return 0;
}

static int find_provider(pd_rpc_context *context, const char *name,
                         const Paddock__V1__Provider **provider, pd_error *err)
{
    Paddock__V1__ListBrowserProvidersResponse offered =
        PADDOCK__V1__LIST_BROWSER_PROVIDERS_RESPONSE__INIT;
    if (list_browser_providers(context, NULL, &offered, err) < 0)
        return -1;
    for (size_t i = 0; i < offered.n_providers; i++)
        if (pd_text_equal((*provider = offered.providers[i])->name, name))
            return 0;
    return pd_fail(err, PD_NOT_FOUND, "no provider '%.80s' takes sign-ins from a browser", name);
}

static int redeem_code(pd_rpc_context *context, const Paddock__V1__RedeemCodeRequest *request,
                       Paddock__V1__RedeemCodeResponse *response, pd_error *err)
{
    const struct scheduler *scheduler = context->user;
    const Paddock__V1__Provider *provider = NULL;
    if (!*request->code || !*request->code_verifier || !*request->redirect_uri)
        return pd_fail(err, PD_INVALID_ARGUMENT, "give code, code_verifier and redirect_uri");
    if (find_provider(context, request->provider, &provider, err) < 0)
        return -1;
    char *token = NULL;
    if (++redemptions <= MAX_REDEMPTIONS)
        token = code_flow_redeem(scheduler->web, provider, request, context->arena, err);
    else
        pd_error_set(err, PD_RESOURCE_EXHAUSTED, PD_REASON_RATE_LIMITED,
                     "too many sign-ins wait for their providers; try again");
    redemptions--;
    if (!token)
        return -1;
    response->id_token = token;
    return 0;
}

void api_serve_browser_sign_in(struct scheduler *scheduler)
{
    static const pd_browser_sign_in_service_handlers handlers = {
        .list_browser_providers = list_browser_providers,
        .redeem_code = redeem_code,
    };
    pd_serve_browser_sign_in_service(scheduler->server, &handlers, scheduler);
}
