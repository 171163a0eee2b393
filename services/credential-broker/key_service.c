#include "services/credential-broker/key_service.h"

#include <inttypes.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "paddock/internal/v1/broker.rpc.h"
#include "services/credential-broker/keys/vault.h"

enum { MAX_TENANT_ID = 63 };

static int check_tenant_id(const char *tenant_id, pd_error *err)
{
    if (!pd_text_is_name(tenant_id, MAX_TENANT_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT, "tenant_id must be a tenant's id");
    return 0;
}

static int get_storage_key(pd_rpc_context *context,
                           const Paddock__Internal__V1__GetStorageKeyRequest *request,
                           Paddock__Internal__V1__GetStorageKeyResponse *response, pd_error *err)
{
    const struct key_service *service = context->user;
    bool of_bases = pd_text_empty(request->tenant_id);
    auto_keyring struct keyring keyring;
    struct tenant_key *key = pd_arena_new(context->arena, struct tenant_key);
    if ((!of_bases && check_tenant_id(request->tenant_id, err) < 0) ||
        keyring_load(service->master_key_file, &keyring, err) < 0 ||
        vault_get(service->db, &keyring, request->tenant_id, request->create, key, err) < 0)
        return -1;
    response->key = (ProtobufCBinaryData){sizeof key->bytes, key->bytes};
    return 0;
}

static int destroy_tenant_key(pd_rpc_context *context,
                              const Paddock__Internal__V1__DestroyTenantKeyRequest *request,
                              Paddock__Internal__V1__DestroyTenantKeyResponse *response,
                              pd_error *err)
{
    (void)response;
    const struct key_service *service = context->user;
    if (check_tenant_id(request->tenant_id, err) < 0 ||
        vault_destroy(service->db, request->tenant_id, err) < 0)
        return -1;
    pd_log_info("destroyed the key of tenant %s", request->tenant_id);
    return 0;
}

static int rewrap_tenant_keys(pd_rpc_context *context,
                              const Paddock__Internal__V1__RewrapTenantKeysRequest *request,
                              Paddock__Internal__V1__RewrapTenantKeysResponse *response,
                              pd_error *err)
{
    (void)request;
    const struct key_service *service = context->user;
    auto_keyring struct keyring keyring;
    if (keyring_load(service->master_key_file, &keyring, err) < 0 ||
        vault_rotate(service->db, &keyring, &response->rewrapped_count, err) < 0)
        return -1;
    response->master_key_id = pd_arena_strdup(context->arena, keyring.keys[0].id);
    pd_log_info("rewrapped %" PRIu64 " keys with the master key %s", response->rewrapped_count,
                response->master_key_id);
    return 0;
}

void key_service_serve(struct key_service *service, pd_rpc_server *server)
{
    static const pd_key_service_handlers handlers = {
        .get_storage_key = get_storage_key,
        .destroy_tenant_key = destroy_tenant_key,
        .rewrap_tenant_keys = rewrap_tenant_keys,
    };
    pd_serve_key_service(server, &handlers, service);
}
