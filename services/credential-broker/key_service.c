/* KeyService. */
#include <inttypes.h>

#include "common/base/log.h"
#include "common/base/text.h"
#include "paddock/internal/v1/broker.rpc.h"
#include "services/credential-broker/broker.h"
#include "services/credential-broker/issuer/keys.h"
#include "services/credential-broker/keys/vault.h"
#include "services/credential-broker/secrets/store.h"

static ProtobufCBinaryData subkey_in(pd_arena *arena, const struct tenant_key *key,
                                     enum subkey_purpose purpose)
{
    struct tenant_key *subkey = pd_arena_new(arena, struct tenant_key);
    derive_subkey(key, purpose, subkey);
    return (ProtobufCBinaryData){sizeof subkey->bytes, subkey->bytes};
}

static int get_storage_key(pd_rpc_context *context,
                           const Paddock__Internal__V1__GetStorageKeyRequest *request,
                           Paddock__Internal__V1__GetStorageKeyResponse *response, pd_error *err)
{
    const struct broker *broker = context->user;
    bool of_bases = pd_text_empty(request->tenant_id);
    auto_tenant_key struct tenant_key key;
    if ((!of_bases && broker_check_tenant_id(request->tenant_id, err) < 0) ||
        broker_tenant_key(broker, request->tenant_id, request->create, &key, err) < 0)
        return -1;
    response->key = subkey_in(context->arena, &key, SUBKEY_STORAGE);
    return 0;
}

static int get_approval_key(pd_rpc_context *context,
                            const Paddock__Internal__V1__GetApprovalKeyRequest *request,
                            Paddock__Internal__V1__GetApprovalKeyResponse *response, pd_error *err)
{
    auto_tenant_key struct tenant_key key;
    if (broker_check_tenant_id(request->tenant_id, err) < 0 ||
        broker_tenant_key(context->user, request->tenant_id, true, &key, err) < 0)
        return -1;
    response->key = subkey_in(context->arena, &key, SUBKEY_APPROVALS);
    return 0;
}

static int destroy_tenant_key(pd_rpc_context *context,
                              const Paddock__Internal__V1__DestroyTenantKeyRequest *request,
                              Paddock__Internal__V1__DestroyTenantKeyResponse *response,
                              pd_error *err)
{
    (void)response;
    const struct broker *broker = context->user;
    if (broker_check_tenant_id(request->tenant_id, err) < 0 ||
        vault_destroy(broker->db, request->tenant_id, err) < 0 ||
        issuer_keys_erase_tenant(broker->db, request->tenant_id, err) < 0 ||
        secrets_erase_tenant(broker->db, request->tenant_id, err) < 0)
        return -1;
    pd_log_info("destroyed the key and the secrets of tenant %s", request->tenant_id);
    return 0;
}

static int rewrap_tenant_keys(pd_rpc_context *context,
                              const Paddock__Internal__V1__RewrapTenantKeysRequest *request,
                              Paddock__Internal__V1__RewrapTenantKeysResponse *response,
                              pd_error *err)
{
    (void)request;
    const struct broker *broker = context->user;
    auto_keyring struct keyring keyring;
    if (keyring_load(broker->master_key_file, &keyring, err) < 0 ||
        vault_rotate(broker->db, &keyring, &response->rewrapped_count, err) < 0)
        return -1;
    response->master_key_id = pd_arena_strdup(context->arena, keyring.keys[0].id);
    pd_log_info("rewrapped %" PRIu64 " keys with the master key %s", response->rewrapped_count,
                response->master_key_id);
    return 0;
}

void broker_serve_keys(struct broker *broker, pd_rpc_server *server)
{
    static const pd_key_service_handlers handlers = {
        .get_storage_key = get_storage_key,
        .get_approval_key = get_approval_key,
        .destroy_tenant_key = destroy_tenant_key,
        .rewrap_tenant_keys = rewrap_tenant_keys,
    };
    pd_serve_key_service(server, &handlers, broker);
}
