/* IssuerService and IssuerDirectoryService. */
#include "common/message/message.h"
#include "common/message/time.h"
#include "common/token/issuer_path.h"
#include "paddock/internal/v1/issuer.rpc.h"
#include "paddock/v1/identity.rpc.h"
#include "services/credential-broker/issuer/claims.h"
#include "services/credential-broker/issuer/issuer.h"
#include "services/credential-broker/secrets/calls.h"
#include "services/credential-broker/secrets/store.h"

static Paddock__V1__Issuer *describe(const struct broker *broker, const char *tenant_id,
                                     const struct issuer_key *key, pd_arena *arena, pd_error *err)
{
    const char *base = issuer_base_url(broker->issuer, err);
    Paddock__V1__Issuer *described = pd_message_new(arena, &paddock__v1__issuer__descriptor);
    if (!base || !(described->jwks = issuer_keys_set(broker->db, tenant_id, arena, err)))
        return NULL;
    described->url = claims_issuer(base, tenant_id, arena);
    described->jwks_url = pd_arena_format(arena, "%s" PD_ISSUER_JWKS, described->url);
    described->trust_domain = pd_trust_domain(tenant_id, arena);
    described->key_id = (char *)key->id;
    described->key_create_time = pd_timestamp_new(arena, key->create_time);
    return described;
}

static Paddock__V1__Issuer *describe_own(const pd_rpc_context *context, const pd_caller *caller,
                                         pd_error *err)
{
    struct issuer_key key;
    if (issuer_prepare(context->user, caller->tenant_id, &key, context->arena, err) < 0)
        return NULL;
    return describe(context->user, caller->tenant_id, &key, context->arena, err);
}

static int get_issuer(pd_rpc_context *context, const Paddock__V1__GetIssuerRequest *request,
                      Paddock__V1__GetIssuerResponse *response, pd_error *err)
{
    (void)request;
    pd_caller caller;
    if (pd_caller_of(context, &caller, err) < 0)
        return -1;
    response->issuer = describe_own(context, &caller, err);
    return response->issuer ? 0 : -1;
}

struct rotation {
    struct call_record record;
    struct issuer_key key;
    bool revoke;
    pd_arena *arena;
};

/* A repeat changes nothing, and then describes the issuer as it is now. */
static int rotate(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct rotation *rotation = user;
    const char *tenant_id = rotation->record.tenant_id;
    Paddock__V1__RotateIssuerKeyResponse result = PADDOCK__V1__ROTATE_ISSUER_KEY_RESPONSE__INIT;
    bool found;
    if (secrets_lock_tenant(transaction, tenant_id, err) < 0 ||
        calls_find(transaction, &rotation->record, &found, &result.base, rotation->arena, err) < 0)
        return -1;
    if (found)
        return 0;
    calls_save(transaction, &rotation->record, &result.base);
    return issuer_keys_replace(transaction, tenant_id, &rotation->key, rotation->revoke, err);
}

static int rotate_issuer_key(pd_rpc_context *context,
                             const Paddock__V1__RotateIssuerKeyRequest *request,
                             Paddock__V1__RotateIssuerKeyResponse *response, pd_error *err)
{
    const struct broker *broker = context->user;
    struct rotation rotation = {.revoke = request->revoke, .arena = context->arena};
    auto_tenant_key struct tenant_key sealer;
    pd_caller caller;
    if (pd_caller_of(context, &caller, err) < 0 || !issuer_base_url(broker->issuer, err) ||
        issuer_keys_check_pace(broker->db, caller.tenant_id, err) < 0 ||
        broker_tenant_key(broker, caller.tenant_id, true, &sealer, err) < 0 ||
        calls_prepare(&rotation.record, &sealer, &caller, &request->base, err) < 0 ||
        issuer_key_generate(&sealer, &rotation.key, context->arena, err) < 0 ||
        pd_db_transact(broker->db, rotate, &rotation, err) < 0)
        return -1;
    response->issuer = describe_own(context, &caller, err);
    return response->issuer ? 0 : -1;
}

static int find_issuer(pd_rpc_context *context,
                       const Paddock__Internal__V1__FindIssuerRequest *request,
                       Paddock__Internal__V1__FindIssuerResponse *response, pd_error *err)
{
    const struct broker *broker = context->user;
    struct issuer_key key;
    if (issuer_keys_current(broker, request->tenant_id, false, &key, context->arena, err) < 0)
        return -1;
    if (!key.id)
        return pd_fail(err, PD_NOT_FOUND, "there is no such issuer");
    response->issuer = describe(broker, request->tenant_id, &key, context->arena, err);
    return response->issuer ? 0 : -1;
}

void broker_serve_issuers(struct broker *broker, pd_rpc_server *server)
{
    static const pd_issuer_service_handlers handlers = {
        .get_issuer = get_issuer,
        .rotate_issuer_key = rotate_issuer_key,
    };
    static const pd_issuer_directory_service_handlers directory = {.find_issuer = find_issuer};
    pd_serve_issuer_service(server, &handlers, broker);
    pd_serve_issuer_directory_service(server, &directory, broker);
}
