#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/message/message.h"
#include "paddock/internal/v1/volume.rpc.h"
#include "services/snapshot-store/api/volumes.h"
#include "services/snapshot-store/volumes/batch.h"
#include "services/snapshot-store/volumes/catalog.h"
#include "services/snapshot-store/volumes/tokens.h"

enum { MAX_VOLUMES_AT_ONCE = 100 };

static int run_volume_batch(pd_rpc_context *context,
                            const Paddock__Internal__V1__RunVolumeBatchRequest *request,
                            Paddock__Internal__V1__RunVolumeBatchResponse *response, pd_error *err)
{
    const struct volume_api *api = context->user;
    pd_volume_grant grant;
    autovolume volume = {0};
    if (access_check_volume(api->grants, request->grant, context->peer.host, pd_wall_ms(), &grant,
                            context->arena, err) < 0 ||
        volume_find_by_id(&volume, api->store, grant.sandbox.tenant_id, grant.volume_id,
                          context->arena, err) < 0 ||
        volume_get_keys(&volume, err) < 0)
        return -1;
    const struct mount mount = {grant.sandbox.sandbox_id, grant.sandbox.generation, grant.write};
    response->answer = batch_run(&volume, &mount, request->batch, context->arena, err);
    return response->answer ? 0 : -1;
}

static int check_many(const char *tenant, size_t count, pd_error *err)
{
    if (count > MAX_VOLUMES_AT_ONCE)
        return pd_fail(err, PD_INVALID_ARGUMENT, "name at most %d volumes", MAX_VOLUMES_AT_ONCE);
    return check_id(tenant, "tenant_id", err);
}

static int resolve_volumes(pd_rpc_context *context,
                           const Paddock__Internal__V1__ResolveVolumesRequest *request,
                           Paddock__Internal__V1__ResolveVolumesResponse *response, pd_error *err)
{
    const struct volume_api *api = context->user;
    if (check_many(request->tenant_id, request->n_volumes, err) < 0)
        return -1;
    response->volumes = pd_arena_array(context->arena, request->n_volumes, sizeof(void *));
    for (size_t i = 0; i < request->n_volumes; i++) {
        struct volume volume;
        if (volume_find(&volume, api->store, request->tenant_id, request->volumes[i],
                        context->arena, err) < 0)
            return -1;
        Paddock__Internal__V1__ResolveVolumesResponse__Found *found = pd_message_new(
            context->arena, &paddock__internal__v1__resolve_volumes_response__found__descriptor);
        found->id = pd_arena_strdup(context->arena, volume.id);
        found->name = (char *)volume.name;
        response->volumes[response->n_volumes++] = found;
    }
    return 0;
}

static int detach_volumes(pd_rpc_context *context,
                          const Paddock__Internal__V1__DetachVolumesRequest *request,
                          Paddock__Internal__V1__DetachVolumesResponse *response, pd_error *err)
{
    (void)response;
    const struct volume_api *api = context->user;
    if (check_many(request->tenant_id, request->n_volume_ids, err) < 0 ||
        check_id(request->sandbox_id, "sandbox_id", err) < 0)
        return -1;
    for (size_t i = 0; i < request->n_volume_ids; i++) {
        struct volume volume;
        if ((volume_find_by_id(&volume, api->store, request->tenant_id, request->volume_ids[i],
                               context->arena, err) < 0 ||
             fs_change(&volume, mount_detach, request->sandbox_id, context->arena, err) < 0) &&
            !pd_error_is(err, PD_REASON_VOLUME_NOT_FOUND))
            return -1;
    }
    return 0;
}

static int erase_volumes(pd_rpc_context *context,
                         const Paddock__Internal__V1__EraseVolumesRequest *request,
                         Paddock__Internal__V1__EraseVolumesResponse *response, pd_error *err)
{
    (void)response;
    const struct volume_api *api = context->user;
    if (check_id(request->tenant_id, "tenant_id", err) < 0)
        return -1;
    return catalog_erase(api->store, request->tenant_id, err);
}

static int resolve_volume_token(pd_rpc_context *context,
                                const Paddock__Internal__V1__ResolveVolumeTokenRequest *request,
                                Paddock__Internal__V1__ResolveVolumeTokenResponse *response,
                                pd_error *err)
{
    const struct volume_api *api = context->user;
    pd_caller caller;
    if (token_resolve(api->store, (struct span){request->token_hash.data, request->token_hash.len},
                      &caller, context->arena, err) < 0)
        return -1;
    response->key =
        pd_message_new(context->arena, &paddock__internal__v1__resolve_key_response__descriptor);
    response->key->tenant_id = (char *)caller.tenant_id;
    response->key->key_id = (char *)caller.key_id;
    response->key->role = caller.role;
    return 0;
}

void serve_volume_store(pd_rpc_server *server, struct volume_api *api)
{
    static const pd_volume_store_service_handlers handlers = {
        .run_volume_batch = run_volume_batch,
        .resolve_volumes = resolve_volumes,
        .detach_volumes = detach_volumes,
        .erase_volumes = erase_volumes,
        .resolve_volume_token = resolve_volume_token,
    };
    pd_serve_volume_store_service(server, &handlers, api);
}
