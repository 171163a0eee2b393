#include "services/snapshot-store/api/volumes.h"

#include "paddock/v1/volumes.rpc.h"
#include "services/snapshot-store/volumes/catalog.h"
#include "services/snapshot-store/volumes/tokens.h"

static int begin(const pd_rpc_context *context, struct catalog_call *call, pd_error *err)
{
    const struct volume_api *api = context->user;
    *call = (struct catalog_call){api->store, .arena = context->arena};
    if (pd_caller_of(context, &call->caller, err) < 0)
        return -1;
    if (caller_has_token(&call->caller))
        return pd_fail(err, PD_PERMISSION_DENIED, "%s needs an API key", context->method->name);
    return 0;
}

static int create_volume(pd_rpc_context *context, const Paddock__V1__CreateVolumeRequest *request,
                         Paddock__V1__CreateVolumeResponse *response, pd_error *err)
{
    struct catalog_call call;
    return begin(context, &call, err) < 0 ? -1 : catalog_create(&call, request, response, err);
}

static int get_volume(pd_rpc_context *context, const Paddock__V1__GetVolumeRequest *request,
                      Paddock__V1__GetVolumeResponse *response, pd_error *err)
{
    struct catalog_call call;
    return begin(context, &call, err) < 0 ? -1 : catalog_get(&call, request, response, err);
}

static int list_volumes(pd_rpc_context *context, const Paddock__V1__ListVolumesRequest *request,
                        Paddock__V1__ListVolumesResponse *response, pd_error *err)
{
    struct catalog_call call;
    return begin(context, &call, err) < 0 ? -1 : catalog_list(&call, request, response, err);
}

static int update_volume(pd_rpc_context *context, const Paddock__V1__UpdateVolumeRequest *request,
                         Paddock__V1__UpdateVolumeResponse *response, pd_error *err)
{
    struct catalog_call call;
    return begin(context, &call, err) < 0 ? -1 : catalog_update(&call, request, response, err);
}

static int delete_volume(pd_rpc_context *context, const Paddock__V1__DeleteVolumeRequest *request,
                         Paddock__V1__DeleteVolumeResponse *response, pd_error *err)
{
    struct catalog_call call;
    return begin(context, &call, err) < 0 ? -1 : catalog_delete(&call, request, response, err);
}

void serve_volumes(pd_rpc_server *server, struct volume_api *api)
{
    static const pd_volume_service_handlers handlers = {
        .create_volume = create_volume,
        .get_volume = get_volume,
        .list_volumes = list_volumes,
        .update_volume = update_volume,
        .delete_volume = delete_volume,
    };
    pd_serve_volume_service(server, &handlers, api);
}
