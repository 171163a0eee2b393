/* IdentityService. */
#include "common/base/clock.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/v1/identity.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/sign_in/code_flow.h"
#include "services/scheduler/sign_in/discovery.h"
#include "services/scheduler/store/keys.h"
#include "services/scheduler/store/providers.h"

static int get_identity_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    Paddock__V1__GetIdentityResponse *response = call->response;
    if (call_find_key(transaction, call, &response->key, err) < 0)
        return -1;
    return call_find_tenant(transaction, call, "", &response->tenant, err);
}

static int get_identity(pd_rpc_context *context, const Paddock__V1__GetIdentityRequest *request,
                        Paddock__V1__GetIdentityResponse *response, pd_error *err)
{
    return call_transact(context, request, response, get_identity_work, err);
}

/* Until its rights are set, it has all of its parent's. */
static struct new_key key_from(const Paddock__V1__Key *parent, const char *name, char **secret,
                               pd_arena *arena)
{
    *secret = pd_arena_alloc(arena, PD_API_KEY_SIZE);
    pd_api_key_generate(*secret);
    return (struct new_key){.tenant_id = parent->tenant_id,
                            .name = name,
                            .role = parent->role,
                            .secret = *secret,
                            .owner = parent->owner,
                            .id = new_id(arena),
                            .chain = parent->chain,
                            .parent_id = parent->id};
}

/* Only the key that asked gets the result again, since the new key has that one's chain. */
static int transact_as_key(pd_rpc_context *context, const void *request, void *response,
                           call_work *work, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0)
        return -1;
    call.is_personal = true;
    return call_run(&call, work, err);
}

static int sign_in_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__SignInRequest *request = call->request;
    Paddock__V1__SignInResponse *response = call->response;
    Paddock__V1__Key *token;
    int64_t longest_ms;
    if (call_find_key(transaction, call, &token, err) < 0 ||
        keys_sign_in_lifetime(transaction, token->id, &longest_ms, err) < 0)
        return -1;
    struct new_key key = key_from(token, "sign-in", &response->secret, call->arena);
    if (access_check_sign_in(request, longest_ms, pd_wall_us(), &key.expire_time, err) < 0)
        return -1;
    return keys_add(transaction, &key, &response->key, call->arena, err);
}

static int sign_in(pd_rpc_context *context, const Paddock__V1__SignInRequest *request,
                   Paddock__V1__SignInResponse *response, pd_error *err)
{
    return transact_as_key(context, request, response, sign_in_work, err);
}

static int mint_key_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__MintKeyRequest *request = call->request;
    Paddock__V1__MintKeyResponse *response = call->response;
    Paddock__V1__Key *maker;
    if (call_find_key(transaction, call, &maker, err) < 0)
        return -1;
    struct new_key key = key_from(maker, request->name, &response->secret, call->arena);
    if (access_check_mint(maker, request, pd_wall_us(), &key.role, &key.expire_time, err) < 0 ||
        !(key.scope = call_narrow_scope(transaction, call, maker->scope, request->scope, err)))
        return -1;
    key.chain = pd_chain_extend(
        maker->chain, (pd_chain_link){PD_LINK_KIND(AGENT), key.id, key.name}, call->arena);
    return keys_add(transaction, &key, &response->key, call->arena, err);
}

static int mint_key(pd_rpc_context *context, const Paddock__V1__MintKeyRequest *request,
                    Paddock__V1__MintKeyResponse *response, pd_error *err)
{
    return transact_as_key(context, request, response, mint_key_work, err);
}

static int find_tenants(pd_db_transaction *transaction, const struct call *call,
                        Paddock__V1__Provider *provider, pd_error *err)
{
    for (size_t i = 0; i < provider->n_rules; i++) {
        Paddock__V1__SignInRule *rule = provider->rules[i];
        Paddock__V1__Tenant *tenant;
        if (!*rule->tenant)
            continue;
        if (call_find_tenant(transaction, call, rule->tenant, &tenant, err) < 0)
            return pd_wrap(err, "rules[%zu]", i);
        rule->tenant = tenant->name;
        rule->tenant_id = tenant->id;
    }
    return 0;
}

static int set_provider_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const struct known_provider *given = call->provider;
    Paddock__V1__SetProviderResponse *response = call->response;
    response->provider = pd_message_copy(call->arena, &given->provider->base);
    bool changed;
    if (find_tenants(transaction, call, response->provider, err) < 0 ||
        providers_save(transaction, response->provider, given->jwks, &changed, err) < 0)
        return -1;
    if (changed)
        keys_revoke_provider(transaction, given->provider->name);
    return 0;
}

static int set_provider(pd_rpc_context *context, const Paddock__V1__SetProviderRequest *request,
                        Paddock__V1__SetProviderResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0)
        return -1;
    if (!request->provider)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "provider is missing; give its name, issuer, audiences and rules");
    struct known_provider given = {pd_message_copy(call.arena, &request->provider->base)};
    if (provider_normalize(given.provider, call.arena, err) < 0)
        return -1;
    given.jwks = discovery_read_keys(call.scheduler->web, given.provider, call.arena, err);
    if (!given.jwks) {
        /* A client would try again for a long while, and most likely the URL is wrong. */
        err->code = *given.provider->jwks ? PD_INVALID_ARGUMENT : PD_FAILED_PRECONDITION;
        return pd_wrap(err, "cannot read the provider's signing keys");
    }
    if (given.provider->console &&
        code_flow_discover(call.scheduler->web, given.provider, call.arena, err) < 0)
        return pd_wrap(err, "console");
    call.provider = &given;
    return call_run(&call, set_provider_work, err);
}

static int list_providers(pd_rpc_context *context, const Paddock__V1__ListProvidersRequest *request,
                          Paddock__V1__ListProvidersResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0)
        return -1;
    return providers_list(call.scheduler->db, &response->providers, &response->n_providers,
                          call.arena, err);
}

static int delete_provider_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__DeleteProviderRequest *request = call->request;
    if (providers_remove(transaction, request->name, err) < 0)
        return -1;
    keys_revoke_provider(transaction, request->name);
    return 0;
}

static int delete_provider(pd_rpc_context *context,
                           const Paddock__V1__DeleteProviderRequest *request,
                           Paddock__V1__DeleteProviderResponse *response, pd_error *err)
{
    return call_transact(context, request, response, delete_provider_work, err);
}

void api_serve_identity(struct scheduler *scheduler)
{
    static const pd_identity_service_handlers handlers = {
        .get_identity = get_identity,
        .sign_in = sign_in,
        .mint_key = mint_key,
        .set_provider = set_provider,
        .list_providers = list_providers,
        .delete_provider = delete_provider,
    };
    pd_serve_identity_service(scheduler->server, &handlers, scheduler);
}
