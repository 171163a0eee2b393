#include "services/snapshot-store/api/accounts.h"

#include "paddock/internal/v1/accounts.rpc.h"
#include "services/snapshot-store/api/access.h"
#include "services/snapshot-store/catalog/accounts.h"

static int set_storage_quota(pd_rpc_context *context,
                             const Paddock__Internal__V1__SetStorageQuotaRequest *request,
                             Paddock__Internal__V1__SetStorageQuotaResponse *response,
                             pd_error *err)
{
    (void)response;
    const struct store *store = context->user;
    if (check_id(request->tenant_id, "tenant_id", err) < 0)
        return -1;
    return accounts_set_quota(store->db, request->tenant_id,
                              request->stored_bytes ? &request->stored_bytes->value : NULL,
                              request->revision, err);
}

static int get_stored_bytes(pd_rpc_context *context,
                            const Paddock__Internal__V1__GetStoredBytesRequest *request,
                            Paddock__Internal__V1__GetStoredBytesResponse *response, pd_error *err)
{
    const struct store *store = context->user;
    size_t count = response->n_stored_bytes = request->n_tenant_ids;
    response->stored_bytes = pd_arena_array(context->arena, count, sizeof(uint64_t));
    return accounts_stored_bytes(store->db, request->tenant_ids, count, response->stored_bytes,
                                 err);
}

void serve_accounts(pd_rpc_server *server, struct store *store)
{
    static const pd_storage_account_service_handlers handlers = {
        .set_storage_quota = set_storage_quota,
        .get_stored_bytes = get_stored_bytes,
    };
    pd_serve_storage_account_service(server, &handlers, store);
}
