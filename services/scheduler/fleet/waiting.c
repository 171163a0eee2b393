#include "services/scheduler/fleet/waiting.h"

#include "common/base/log.h"
#include "paddock/internal/v1/holding.rpc.h"

/* The host's inspection waits for this. */
#define TIMEOUT_MS 5000

void waiting_find(struct scheduler *scheduler, char **ids, size_t count, pd_map *waiting)
{
    if (count == 0)
        return;
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__FindWaitingSandboxesRequest request =
        PADDOCK__INTERNAL__V1__FIND_WAITING_SANDBOXES_REQUEST__INIT;
    request.sandbox_ids = ids;
    request.n_sandbox_ids = count;
    Paddock__Internal__V1__FindWaitingSandboxesResponse *response;
    const pd_rpc_options patient = {TIMEOUT_MS, .wait_for_ready = true};
    pd_error err;
    if (pd_call_find_waiting_sandboxes(scheduler->governor, &patient, &request, &arena, &response,
                                       &err) < 0) {
        pd_log_warn("idle sandboxes are paused even if they wait for an approval: %s", err.message);
        return;
    }
    for (size_t i = 0; i < response->n_sandbox_ids; i++)
        pd_map_put(waiting, response->sandbox_ids[i], waiting);
}
