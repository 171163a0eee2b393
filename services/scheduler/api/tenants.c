/* TenantService. */
#include "services/scheduler/store/tenants.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "paddock/internal/v1/broker.rpc.h"
#include "paddock/v1/tenants.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/store/keys.h"
#include "services/scheduler/store/snapshots.h"

static int create_tenant_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__CreateTenantRequest *request = call->request;
    Paddock__V1__CreateTenantResponse *response = call->response;
    if (access_check_tenant_name(request->name, err) < 0 ||
        tenants_add(transaction, request->name, &response->tenant, call->arena, err) < 0)
        return -1;
    if (!response->tenant)
        return pd_fail(err, PD_ALREADY_EXISTS, "tenant %s exists already; choose another name",
                       request->name);
    return 0;
}

static int create_tenant(pd_rpc_context *context, const Paddock__V1__CreateTenantRequest *request,
                         Paddock__V1__CreateTenantResponse *response, pd_error *err)
{
    return call_transact(context, request, response, create_tenant_work, err);
}

static int list_tenants_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__ListTenantsRequest *request = call->request;
    Paddock__V1__ListTenantsResponse *response = call->response;
    pd_page page;
    if (pd_page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        tenants_list(transaction, &page, &response->tenants, &response->n_tenants, call->arena,
                     err) < 0)
        return -1;
    if (response->n_tenants > page.size) {
        response->n_tenants = page.size;
        response->next_page_token =
            pd_page_token(0, response->tenants[page.size - 1]->name, call->arena);
    }
    return 0;
}

static int list_tenants(pd_rpc_context *context, const Paddock__V1__ListTenantsRequest *request,
                        Paddock__V1__ListTenantsResponse *response, pd_error *err)
{
    return call_transact(context, request, response, list_tenants_work, err);
}

static int update_tenant_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__UpdateTenantRequest *request = call->request;
    Paddock__V1__UpdateTenantResponse *response = call->response;
    if (call_find_tenant(transaction, call, request->tenant, &response->tenant, err) < 0)
        return -1;
    if (request->purge_on_delete) {
        response->tenant->purge_on_delete = request->purge_on_delete->value;
        tenants_save(transaction, response->tenant);
    }
    return 0;
}

static int update_tenant(pd_rpc_context *context, const Paddock__V1__UpdateTenantRequest *request,
                         Paddock__V1__UpdateTenantResponse *response, pd_error *err)
{
    return call_transact(context, request, response, update_tenant_work, err);
}

static int rotate_master_key(pd_rpc_context *context,
                             const Paddock__V1__RotateMasterKeyRequest *request,
                             Paddock__V1__RotateMasterKeyResponse *response, pd_error *err)
{
    struct call call;
    Paddock__Internal__V1__RewrapTenantKeysRequest rewrap =
        PADDOCK__INTERNAL__V1__REWRAP_TENANT_KEYS_REQUEST__INIT;
    Paddock__Internal__V1__RewrapTenantKeysResponse *result;
    pd_rpc_options options = scheduler_patient_call(context->user);
    if (call_begin(&call, context, request, response, err) < 0 ||
        pd_call_rewrap_tenant_keys(call.scheduler->broker, &options, &rewrap, call.arena, &result,
                                   err) < 0)
        return -1;
    response->master_key_id = result->master_key_id;
    response->rewrapped_count = result->rewrapped_count;
    return 0;
}

/* Its VMs then have no records, so the reconciler stops them at their hosts' next heartbeats. */
static int delete_tenant_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__DeleteTenantRequest *request = call->request;
    if (pd_text_empty(request->tenant))
        return pd_fail(err, PD_INVALID_ARGUMENT, "give the name or id of the tenant to delete");
    Paddock__V1__Tenant *tenant;
    if (call_find_tenant(transaction, call, request->tenant, &tenant, err) < 0 ||
        access_check_tenant_deletion(&call->caller, tenant, err) < 0)
        return -1;
    tenants_remove(transaction, tenant->id);
    snapshots_purge_tenant(transaction, tenant->id);
    return 0;
}

static int delete_tenant(pd_rpc_context *context, const Paddock__V1__DeleteTenantRequest *request,
                         Paddock__V1__DeleteTenantResponse *response, pd_error *err)
{
    return call_transact(context, request, response, delete_tenant_work, err);
}

static int create_key_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__CreateKeyRequest *request = call->request;
    Paddock__V1__CreateKeyResponse *response = call->response;
    struct new_key key = {.name = request->name};
    Paddock__V1__Key *own;
    Paddock__V1__Tenant *tenant;
    if (access_check_new_key(&call->caller, request, &key.role, err) < 0 ||
        !(key.owner = pd_owner_normalize(request->owner, call->arena, err)) ||
        call_find_key(transaction, call, &own, err) < 0 ||
        access_check_lifetime(request->lifetime, pd_timestamp_us(own->expire_time), pd_wall_us(),
                              &key.expire_time, err) < 0 ||
        call_find_tenant(transaction, call, request->tenant, &tenant, err) < 0)
        return -1;
    key.tenant_id = tenant->id;
    key.secret = response->secret = pd_arena_alloc(call->arena, PD_API_KEY_SIZE);
    pd_api_key_generate(response->secret);
    return keys_add(transaction, &key, &response->key, call->arena, err);
}

static int create_key(pd_rpc_context *context, const Paddock__V1__CreateKeyRequest *request,
                      Paddock__V1__CreateKeyResponse *response, pd_error *err)
{
    return call_transact(context, request, response, create_key_work, err);
}

static int list_keys_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__ListKeysRequest *request = call->request;
    Paddock__V1__ListKeysResponse *response = call->response;
    pd_page page;
    Paddock__V1__Tenant *tenant;
    if (pd_page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        call_find_tenant(transaction, call, request->tenant, &tenant, err) < 0 ||
        keys_list(transaction, tenant->id, request->all, &page, &response->keys, &response->n_keys,
                  call->arena, err) < 0)
        return -1;
    if (response->n_keys > page.size) {
        const Paddock__V1__Key *last = response->keys[page.size - 1];
        response->n_keys = page.size;
        response->next_page_token =
            pd_page_token(pd_timestamp_us(last->create_time), last->id, call->arena);
    }
    return 0;
}

static int list_keys(pd_rpc_context *context, const Paddock__V1__ListKeysRequest *request,
                     Paddock__V1__ListKeysResponse *response, pd_error *err)
{
    return call_transact(context, request, response, list_keys_work, err);
}

static int revoke_key_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__RevokeKeyRequest *request = call->request;
    Paddock__V1__Key *key;
    if (keys_find(transaction, request->key_id, &key, call->arena, err) < 0 ||
        access_check_revocation(&call->caller, request->key_id, key, err) < 0)
        return -1;
    keys_revoke(transaction, request->key_id);
    ((Paddock__V1__RevokeKeyResponse *)call->response)->tenant_id = key->tenant_id;
    return 0;
}

static int revoke_key(pd_rpc_context *context, const Paddock__V1__RevokeKeyRequest *request,
                      Paddock__V1__RevokeKeyResponse *response, pd_error *err)
{
    return call_transact(context, request, response, revoke_key_work, err);
}

void api_serve_tenants(struct scheduler *scheduler)
{
    static const pd_tenant_service_handlers handlers = {
        .create_tenant = create_tenant,
        .list_tenants = list_tenants,
        .update_tenant = update_tenant,
        .rotate_master_key = rotate_master_key,
        .delete_tenant = delete_tenant,
        .create_key = create_key,
        .list_keys = list_keys,
        .revoke_key = revoke_key,
    };
    pd_serve_tenant_service(scheduler->server, &handlers, scheduler);
}
