/* Decides which part of the adapter a request is for. */
#include "services/api-gateway/e2b/e2b.h"

#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "paddock/internal/v1/directory.pb-c.h"
#include "services/api-gateway/e2b/control/router.h"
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

static int serve_envd(struct e2b_call *call, pd_error *err)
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
    return rpc ? e2b_rpc_serve(call, rpc, err) : e2b_no_route(call, err);
}

/* The sandbox that the request's host or its routing header names, or NULL. A signed URL on the
 * API's own address has neither. */
static char *addressed_sandbox(struct e2b_call *call)
{
    struct port_address address;
    const char *id = pd_http_header_value(call->exchange, "e2b-sandbox-id");
    if (port_host_parse(dispatcher_port_domain(call->dispatcher), call->exchange->authority,
                        &address))
        id = address.sandbox_id;
    return id ? pd_arena_strdup(call->arena, id) : NULL;
}

static int serve(struct e2b_call *call, pd_error *err)
{
    pd_http_exchange *exchange = call->exchange;
    if (pd_url_parse_query(exchange->query, call->arena, &call->query, err) < 0)
        return -1;
    /* This comes before the path, since both sides have /health. */
    call->id = addressed_sandbox(call);
    if (call->id || strcmp(exchange->path, "/files") == 0)
        return serve_envd(call, err);
    call->credentials.secret = pd_http_header_value(exchange, "x-api-key");
    return e2b_serve_control_plane(call, err);
}

void e2b_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange)
{
    struct e2b_call *call = e2b_call_new(dispatcher, exchange);
    pd_error err;
    if (serve(call, &err) < 0)
        e2b_fail(call, &err);
}
