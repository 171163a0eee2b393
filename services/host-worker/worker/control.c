#include "services/host-worker/worker/control.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "paddock/internal/v1/worker.rpc.h"
#include "services/host-worker/worker/agent.h"
#include "services/host-worker/worker/shape.h"

#define MAX_SANDBOX_ID 63

typedef Paddock__Internal__V1__StartSandboxRequest start_request;

static int check_activation(const char *sandbox_id, uint32_t generation, pd_error *err)
{
    if (!pd_text_is_name(sandbox_id, MAX_SANDBOX_ID) || generation == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the call needs a sandbox's id and a generation");
    return 0;
}

/* Takes `restored`, where NULL stands for a failure. */
static guest *activate(guest *restored, const disk_template *source, const start_request *request,
                       pd_error *err)
{
    if (restored && agent_activate(restored, source, request, err) < 0)
        guest_destroy(pd_take(restored));
    return restored;
}

static guest *start_guest(worker *self, const disk_template *source, const start_request *request,
                          bool *pooled, pd_error *err)
{
    vm_shape shape = shape_from_message(request->shape);
    pd_auto(snapshot) snapshot *origin = snapshots_acquire(self->cache, source, &shape, err);
    if (!origin)
        return NULL;
    guest *warm = request->skip_pool
                      ? NULL
                      : activate(warm_pool_take(self->pool, origin), source, request, err);
    *pooled = warm != NULL;
    return warm ? warm : activate(snapshot_restore(origin, err), source, request, err);
}

static int start_sandbox(pd_rpc_context *context, const start_request *request,
                         Paddock__Internal__V1__StartSandboxResponse *response, pd_error *err)
{
    worker *self = context->user;
    autotemplate disk_template source = {0};
    sandbox *claimed = NULL;
    bool pooled = false;
    if (check_activation(request->sandbox_id, request->generation, err) < 0 ||
        template_open(self->settings.templates_dir, request->template_, &source, err) < 0 ||
        sandboxes_claim(self->table, request, source.min_disk_mib, &claimed, &pooled, err) < 0)
        return -1;
    if (claimed) {
        guest *started = start_guest(self, &source, request, &pooled, err);
        if (sandboxes_finish_start(self->table, claimed, started, pooled, err) < 0)
            return -1;
        pd_log_debug("started the sandbox %s%s", request->sandbox_id,
                     pooled ? " from the pool" : "");
    }
    response->pooled = pooled;
    return 0;
}

static int stop_sandbox(pd_rpc_context *context,
                        const Paddock__Internal__V1__StopSandboxRequest *request,
                        Paddock__Internal__V1__StopSandboxResponse *response, pd_error *err)
{
    (void)response;
    worker *self = context->user;
    if (check_activation(request->sandbox_id, request->generation, err) < 0)
        return -1;
    return sandboxes_stop(self->table, request->sandbox_id, request->generation, err);
}

static int get_inventory(pd_rpc_context *context,
                         const Paddock__Internal__V1__GetInventoryRequest *request,
                         Paddock__Internal__V1__GetInventoryResponse *response, pd_error *err)
{
    (void)request;
    (void)err;
    worker *self = context->user;
    response->sandboxes = sandboxes_list(self->table, context->arena, &response->n_sandboxes);
    return 0;
}

void control_serve(worker *self, pd_rpc_server *server)
{
    static const pd_worker_service_handlers handlers = {
        .start_sandbox = start_sandbox,
        .stop_sandbox = stop_sandbox,
        .get_inventory = get_inventory,
    };
    pd_serve_worker_service(server, &handlers, self);
}
