#include "services/host-worker/worker/control.h"

#include <stdlib.h>

#include "common/base/text.h"
#include "paddock/internal/v1/worker.rpc.h"
#include "services/host-worker/worker/guest/volumes.h"
#include "services/host-worker/worker/saver.h"
#include "services/host-worker/worker/start.h"

#define MAX_SANDBOX_ID 63

struct control {
    worker *host;
    saver *saver;
};

static worker *host_of(const pd_rpc_context *context)
{
    return ((control *)context->user)->host;
}

static int check_activation(const char *sandbox_id, uint32_t generation, pd_error *err)
{
    if (!pd_text_is_name(sandbox_id, MAX_SANDBOX_ID) || generation == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the call needs a sandbox's id and a generation");
    return 0;
}

static int check_snapshot(const char *snapshot_id, pd_error *err)
{
    if (!id_is_valid(snapshot_id))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%.40s' is not a snapshot's id", snapshot_id);
    return 0;
}

static int start(pd_rpc_context *context, const Paddock__Internal__V1__StartSandboxRequest *request,
                 Paddock__Internal__V1__StartSandboxResponse *response, pd_error *err)
{
    bool pooled;
    const volume_plan volumes = volumes_of_request(request);
    if (check_activation(request->sandbox_id, request->generation, err) < 0 ||
        (*request->snapshot_id && check_snapshot(request->snapshot_id, err) < 0) ||
        volume_plan_check(&volumes, err) < 0 ||
        start_sandbox(host_of(context), request, &pooled, err) < 0)
        return -1;
    response->pooled = pooled;
    return 0;
}

static int stop(pd_rpc_context *context, const Paddock__Internal__V1__StopSandboxRequest *request,
                Paddock__Internal__V1__StopSandboxResponse *response, pd_error *err)
{
    (void)response;
    if (check_activation(request->sandbox_id, request->generation, err) < 0)
        return -1;
    return sandboxes_stop(host_of(context)->table, request->sandbox_id, request->generation, err);
}

static int take_snapshot(pd_rpc_context *context,
                         const Paddock__Internal__V1__TakeSnapshotRequest *request,
                         Paddock__Internal__V1__TakeSnapshotResponse *response, pd_error *err)
{
    if (check_snapshot(request->snapshot_id, err) < 0)
        return -1;
    return saver_take(((control *)context->user)->saver, request, response, context->arena, err);
}

static int release(pd_rpc_context *context,
                   const Paddock__Internal__V1__ReleaseSandboxRequest *request,
                   Paddock__Internal__V1__ReleaseSandboxResponse *response, pd_error *err)
{
    (void)response;
    return saver_release(((control *)context->user)->saver, request->sandbox_id,
                         request->generation, err);
}

static int evict(pd_rpc_context *context,
                 const Paddock__Internal__V1__EvictSnapshotsRequest *request,
                 Paddock__Internal__V1__EvictSnapshotsResponse *response, pd_error *err)
{
    (void)response;
    (void)err;
    cache *copies = host_of(context)->copies;
    for (size_t i = 0; i < request->n_snapshot_ids; i++)
        cache_evict(copies, request->snapshot_ids[i]);
    if (request->all_unused)
        cache_evict(copies, NULL);
    return 0;
}

static int get_inventory(pd_rpc_context *context,
                         const Paddock__Internal__V1__GetInventoryRequest *request,
                         Paddock__Internal__V1__GetInventoryResponse *response, pd_error *err)
{
    (void)request;
    (void)err;
    response->sandboxes =
        sandboxes_list(host_of(context)->table, context->arena, &response->n_sandboxes);
    return 0;
}

control *control_new(worker *host)
{
    control *self = pd_new(control);
    *self = (control){host, saver_new(host)};
    return self;
}

void control_free(control *self)
{
    saver_free(self->saver);
    free(self);
}

void control_serve(control *self, pd_rpc_server *server)
{
    static const pd_worker_service_handlers handlers = {
        .start_sandbox = start,
        .stop_sandbox = stop,
        .take_snapshot = take_snapshot,
        .release_sandbox = release,
        .evict_snapshots = evict,
        .get_inventory = get_inventory,
    };
    pd_serve_worker_service(server, &handlers, self);
}
