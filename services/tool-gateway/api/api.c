#include "services/tool-gateway/api/api.h"

#include "paddock/internal/v1/toolshed.rpc.h"
#include "services/tool-gateway/api/call.h"
#include "services/tool-gateway/catalogue/catalogue.h"
#include "services/tool-gateway/registry/server_json.h"

/* A URL, a header or a variable may hold what only admins should know. */
static void hide_settings(const struct call *call, Paddock__V1__ToolServer *server)
{
    if (!pd_role_includes(call->caller.role, PD_ROLE(ADMIN)))
        server->transport_case = PADDOCK__V1__TOOL_SERVER__TRANSPORT__NOT_SET;
}

static int convert_server_json(pd_rpc_context *context,
                               const Paddock__V1__ConvertServerJsonRequest *request,
                               Paddock__V1__ConvertServerJsonResponse *response, pd_error *err)
{
    if (pd_caller_of(context, &(pd_caller){0}, err) < 0)
        return -1;
    response->server = server_json_convert(request, context->arena, err);
    return response->server ? 0 : -1;
}

static int get_tool_server(pd_rpc_context *context,
                           const Paddock__V1__GetToolServerRequest *request,
                           Paddock__V1__GetToolServerResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0 ||
        servers_describe(&call.tables, request->tool_server, &response->server, err) < 0)
        return -1;
    hide_settings(&call, response->server);
    return 0;
}

static int list_tool_servers(pd_rpc_context *context,
                             const Paddock__V1__ListToolServersRequest *request,
                             Paddock__V1__ListToolServersResponse *response, pd_error *err)
{
    struct call call;
    pd_page page;
    size_t found;
    if (call_begin(&call, context, request, response, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        servers_list(&call.tables, &page, &response->servers, &found, err) < 0)
        return -1;
    for (size_t bytes = 0;
         response->n_servers < PD_MIN(found, page.size) && bytes < PD_MAX_PAGE_BYTES;) {
        Paddock__V1__ToolServer *server = response->servers[response->n_servers++];
        hide_settings(&call, server);
        bytes += protobuf_c_message_get_packed_size(&server->base);
    }
    if (response->n_servers < found)
        response->next_page_token =
            pd_page_token(0, response->servers[response->n_servers - 1]->name, context->arena);
    return 0;
}

static int list_tools(pd_rpc_context *context, const Paddock__V1__ListToolsRequest *request,
                      Paddock__V1__ListToolsResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0 ||
        (*request->tool_server &&
         servers_find(&call.tables, request->tool_server, &(struct server){0}, err) < 0))
        return -1;
    return tools_list(&call.tables, request, response, err);
}

static int search_tools(pd_rpc_context *context, const Paddock__V1__SearchToolsRequest *request,
                        Paddock__V1__SearchToolsResponse *response, pd_error *err)
{
    struct call call;
    struct tool_list found;
    if (call_begin(&call, context, request, response, err) < 0 ||
        catalogue_search(&(struct reader){call.gateway, call.tables}, request->query,
                         request->limit, &found, &(size_t){0}, err) < 0)
        return -1;
    response->tools = found.items;
    response->n_tools = found.count;
    return 0;
}

struct acceptance {
    struct call call;
    const char *names; /* NULL for a repeat */
};

static int accept_digests(const struct tables *tables, void *user, pd_error *err)
{
    const struct call *call = user;
    const Paddock__V1__AcceptToolsRequest *request = call->request;
    Paddock__V1__AcceptToolsResponse *response = call->response;
    if (servers_find(tables, request->tool_server, &(struct server){0}, err) < 0)
        return -1;
    if (request->n_digests == 0 || request->n_digests > MAX_SERVER_TOOLS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "give the digests of 1 to %d tools",
                       MAX_SERVER_TOOLS);
    if (tools_accept(tables, request->tool_server, request->digests, request->n_digests,
                     &PD_CONTAINER(user, struct acceptance, call)->names, err) < 0)
        return -1;
    return servers_describe(tables, request->tool_server, &response->server, err);
}

static int accept_tools(pd_rpc_context *context, const Paddock__V1__AcceptToolsRequest *request,
                        Paddock__V1__AcceptToolsResponse *response, pd_error *err)
{
    struct acceptance self = {0};
    struct call *call = &self.call;
    if (call_begin(call, context, request, response, err) < 0 ||
        call_change(call, accept_digests, err) < 0)
        return -1;
    if (self.names) {
        struct deed deed = call_deed(call, "accepted", request->tool_server);
        deed_detail(&deed, "tools", self.names);
        deed_end(&deed, "ok", NULL);
    }
    return 0;
}

static int erase_tools(pd_rpc_context *context,
                       const Paddock__Internal__V1__EraseToolsRequest *request,
                       Paddock__Internal__V1__EraseToolsResponse *response, pd_error *err)
{
    (void)response;
    const struct gateway *gateway = context->user;
    return tables_erase(&(struct tables){gateway->db, request->tenant_id, context->arena}, err);
}

void api_serve(struct gateway *gateway, pd_rpc_server *server)
{
    static const pd_tool_service_handlers handlers = {
        .set_tool_server = set_tool_server,
        .convert_server_json = convert_server_json,
        .get_tool_server = get_tool_server,
        .list_tool_servers = list_tool_servers,
        .refresh_tool_server = refresh_tool_server,
        .delete_tool_server = delete_tool_server,
        .list_tools = list_tools,
        .search_tools = search_tools,
        .accept_tools = accept_tools,
    };
    pd_serve_tool_service(server, &handlers, gateway);
    static const pd_tool_erasure_service_handlers erasure = {erase_tools};
    pd_serve_tool_erasure_service(server, &erasure, gateway);
}
