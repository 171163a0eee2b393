/* Decides which part of the adapter a request is for. */
#include "services/api-gateway/e2b/e2b.h"

#include <string.h>

#include "services/api-gateway/e2b/control/router.h"
#include "services/api-gateway/e2b/envd/router.h"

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
        return e2b_serve_envd(call, err);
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
