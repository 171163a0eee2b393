#include "services/api-gateway/e2b/envd/router.h"

#include <string.h>

#include "common/base/reason.h"
#include "paddock/internal/v1/directory.pb-c.h"
#include "services/api-gateway/e2b/cross_origin.h"
#include "services/api-gateway/e2b/envd/listing.h"
#include "services/api-gateway/e2b/envd/rpc.h"
#include "services/api-gateway/e2b/envd/transfer.h"

static void report_health(struct e2b_call *call, const void *response)
{
    const Paddock__Internal__V1__ResolveSandboxResponse *sandbox = response;
    if (sandbox->state == PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING)
        e2b_reply(call, 204, NULL);
    else
        e2b_fail(call, &(pd_error){PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING});
}

static int check_health(struct e2b_call *call)
{
    Paddock__Internal__V1__ResolveSandboxRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = call->id;
    e2b_ask_on(call, dispatcher_probe_sandbox(call->dispatcher, call->credentials.peer),
               &request.base, &paddock__internal__v1__resolve_sandbox_response__descriptor,
               report_health);
    return 0;
}

/* What envd has for E2B's own services, and no SDK calls. */
static int refuse(struct e2b_call *call, pd_error *err)
{
    static const struct {
        const char *path;
        const char *feature;
    } missing[] = {
        {"/envs", "reading a sandbox's variables this way (run `env`)"},
        {"/files/compose", "joining files this way (run `cat`)"},
        {"/metrics", "reading metrics this way (use /sandboxes/{id}/metrics)"},
    };
    for (size_t i = 0; i < PD_COUNT(missing); i++)
        if (strcmp(call->exchange->path, missing[i].path) == 0)
            return e2b_unsupported(missing[i].feature, err);
    return e2b_no_route(call, err);
}

int e2b_serve_envd(struct e2b_call *call, pd_error *err)
{
    const char *path = call->exchange->path;
    if (e2b_allow_any_origin(call->exchange))
        return 0;
    call->dialect = E2B_ENVD;
    call->credentials.secret = pd_http_header_value(call->exchange, "x-access-token");
    if (strcmp(path, "/files") == 0)
        return e2b_transfer(call, err);
    if (strcmp(path, "/health") == 0)
        return check_health(call);
    if (strcmp(path, "/filesystem.Filesystem/ListDir") == 0)
        return e2b_list_directory(call, err);
    const struct e2b_rpc *rpc = e2b_rpc_find(path);
    return rpc ? e2b_rpc_serve(call, rpc, err) : refuse(call, err);
}
