#include "services/tool-gateway/endpoint/endpoint.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/server.h"
#include "common/mcp/http.h"
#include "common/stream/bytes.h"
#include "paddock/internal/v1/toolshed.methods.h"
#include "services/tool-gateway/endpoint/job.h"

#define MAX_THREADS 1024
#define PATH "/mcp"
#define ONLY_OWN_TOOLS "tools=search"

struct endpoint {
    struct gateway *gateway;
    pd_pool *pool;
    pd_http_server *http;
};

static void on_list(void *user, pd_mcp_request *request)
{
    job_start(user, request, list_tools);
}

static void on_call(void *user, pd_mcp_request *request)
{
    job_start(user, request, strcmp(request->tool, SEARCH_TOOL) == 0 ? search_tools : call_tool);
}

static const pd_mcp_server mcp = {"paddock-tools",
                                  "These are the tools that this sandbox may use; " SEARCH_TOOL
                                  " finds them by keyword. A call "
                                  "may wait for a person's approval.",
                                  on_list, on_call};

/* The request gets a copy of the visitor, as it may outlast its connection. */
static void serve_request(void *user, pd_http_exchange *exchange)
{
    static const char elsewhere[] =
        "The MCP endpoint is " PATH ", or " PATH "?" ONLY_OWN_TOOLS "\n";
    struct visitor *from = pd_arena_new(&exchange->arena, struct visitor);
    *from = *(struct visitor *)user;
    from->lists_only_own_tools = strcmp(exchange->query, ONLY_OWN_TOOLS) == 0;
    if ((strcmp(exchange->path, PATH) == 0 || strcmp(exchange->path, PATH "/") == 0) &&
        (!*exchange->query || from->lists_only_own_tools))
        pd_mcp_serve_http(&mcp, exchange, NULL, from);
    else
        pd_http_reply(exchange, 404, "text/plain", elsewhere, strlen(elsewhere));
}

/* The HTTP server gives the socket its own callback at once. */
static void ignore(void *user)
{
    (void)user;
}

/* Otherwise the proxy closes first, so that it reads a refusal of a body that it still sends. */
static bool is_draining(void *user)
{
    return ((const struct gateway *)user)->draining;
}

static void reach_tools(pd_rpc_context *context, pd_stream *call)
{
    const endpoint *self = context->user;
    const char *sandbox_id = pd_rpc_header(context, PD_HEADER_SANDBOX);
    const char *generation = pd_rpc_header(context, PD_HEADER_GENERATION);
    uint64_t number;
    if (!sandbox_id || !pd_text_is_name(sandbox_id, PD_ID_SIZE - 1) || !generation ||
        pd_parse_unsigned(generation, UINT32_MAX, &number, NULL) < 0) {
        pd_stream_close(call, &(pd_error){PD_INVALID_ARGUMENT, .message = "name a sandbox"});
        return;
    }
    struct visitor *from = pd_new(struct visitor);
    *from = (struct visitor){self->gateway, self->pool, .generation = (uint32_t)number};
    pd_text_copy(from->host_id, sizeof from->host_id, context->peer.host);
    pd_text_copy(from->sandbox_id, sizeof from->sandbox_id, sandbox_id);
    /* An empty message greets the host. */
    pd_stream_send_bytes(call, &(pd_buffer){0});
    pd_stream *bytes = pd_bytes_as_callee(call, is_draining, self->gateway);
    pd_http_serve(self->http, pd_socket_over(bytes, NULL, ignore, NULL), false, free, from);
}

endpoint *endpoint_new(struct gateway *gateway, pd_rpc_server *server)
{
    /* A proxy closes a connection that idles for a minute, so it never meets one closing here. */
    static const pd_http_server_options options = {.head_timeout_ms = 120000,
                                                   .idle_timeout_ms = 120000,
                                                   .send_timeout_ms = 60000,
                                                   .gather_timeout_ms = 60000,
                                                   .max_gathered = 256 * PD_MIB,
                                                   .max_unsent = 256 * PD_MIB,
                                                   .max_streams = 32,
                                                   .handler = serve_request};
    pd_loop *loop = gateway->service->loop;
    endpoint *self = pd_new(endpoint);
    *self = (endpoint){gateway, pd_pool_new(loop, MAX_THREADS),
                       pd_http_server_new(loop, &options, NULL)};
    pd_rpc_server_add_stream(server, &pd_method_reach_tools, reach_tools, self);
    return self;
}

void endpoint_drain(void *user)
{
    endpoint *self = user;
    self->gateway->draining = true;
    pd_http_server_drain(self->http);
}

void endpoint_free(endpoint *self)
{
    pd_http_server_free(self->http);
    pd_pool_free(self->pool);
    free(self);
}
