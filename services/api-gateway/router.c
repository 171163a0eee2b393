#include "services/api-gateway/router.h"

#include "common/base/text.h"
#include "common/service/probes.h"
#include "grpc/health/v1/health.methods.h"
#include "services/api-gateway/console/console.h"
#include "services/api-gateway/e2b/e2b.h"
#include "services/api-gateway/health.h"
#include "services/api-gateway/issuer.h"
#include "services/api-gateway/mcp/mcp.h"
#include "services/api-gateway/ports/ports.h"
#include "services/api-gateway/protocol/connect.h"
#include "services/api-gateway/protocol/grpc.h"
#include "services/api-gateway/reflection/reflection.h"
#include "services/api-gateway/sign_in.h"

static const pd_method *find_method(const char *path)
{
    if (pd_text_equal(path, pd_method_check.path))
        return &pd_method_check;
    const pd_method *method = pd_method_find(pd_public_services, path);
    return method ? method : reflection_method(path);
}

static void refuse_unknown_method(pd_http_exchange *exchange)
{
    pd_autobuffer pd_buffer paths = {0};
    for (const pd_service_table *const *table = pd_public_services; *table; table++)
        for (size_t i = 0; i < (*table)->count; i++)
            pd_buffer_append(&paths, &(*table)->methods[i]->path, sizeof(char *));
    const char *closest =
        pd_text_closest(exchange->path, (const char **)paths.data, paths.length / sizeof(char *));

    pd_error err;
    pd_error_set(&err, PD_UNIMPLEMENTED, "", "there is no method %.200s%s%s", exchange->path,
                 closest ? "; the closest is " : "", closest ? closest : "");
    if (grpc_wire_matches(exchange))
        grpc_wire_refuse(exchange, &err);
    else
        connect_refuse(exchange, &err);
}

static void serve_rpc(struct dispatcher *dispatcher, pd_http_exchange *exchange)
{
    const pd_method *method = find_method(exchange->path);
    if (!method) {
        refuse_unknown_method(exchange);
        return;
    }
    int64_t timeout_ms;
    pd_stream *stream =
        grpc_wire_matches(exchange)
            ? grpc_wire_accept(exchange, method, &timeout_ms)
            : connect_accept(exchange, method, &(struct connect_options){0}, &timeout_ms);
    if (!stream)
        return;
    struct credentials credentials = {pd_http_bearer_token(exchange), exchange->peer,
                                      *pd_request_id_current()};
    if (method == &pd_method_check)
        health_serve_check(dispatcher_readiness(dispatcher), stream);
    else if (reflection_method(exchange->path))
        reflection_serve(stream);
    else
        dispatcher_serve(dispatcher, method, &credentials, timeout_ms, stream);
}

static bool is_rpc(const pd_http_exchange *exchange)
{
    return pd_text_after(exchange->path, "/paddock.") ||
           pd_text_after(exchange->path, "/grpc.health.v1.") || grpc_wire_matches(exchange);
}

/* A load balancer's own id is kept, so that its log can be joined with ours. */
static pd_request_id assign_request_id(pd_http_exchange *exchange)
{
    pd_request_id id = pd_request_id_parse(pd_http_header_value(exchange, PD_HEADER_REQUEST_ID));
    if (!*id.text)
        id = pd_request_id_new();
    pd_http_add_header(exchange, PD_HEADER_REQUEST_ID, id.text);
    return id;
}

void router_handle(void *user, pd_http_exchange *exchange)
{
    struct dispatcher *dispatcher = user;
    if (ports_handle(dispatcher, exchange))
        return;
    pd_request_id id = assign_request_id(exchange);
    PD_REQUEST_SCOPE(&id);
    if (is_rpc(exchange))
        serve_rpc(dispatcher, exchange);
    else if (pd_text_equal(exchange->path, MCP_PATH))
        mcp_handle(dispatcher, exchange);
    else if (!issuer_handle(dispatcher, exchange) && !sign_in_handle(dispatcher, exchange) &&
             !console_handle(dispatcher_port_domain(dispatcher), exchange) &&
             !pd_probes_answer(dispatcher_readiness(dispatcher), exchange))
        e2b_handle(dispatcher, exchange);
}
