/* What the handlers of ToolService share. */
#pragma once

#include "paddock/v1/tools.rpc.h"
#include "services/tool-gateway/gateway.h"
#include "services/tool-gateway/tables/servers.h"
#include "services/tool-gateway/trail.h"

struct call {
    struct gateway *gateway;
    pd_caller caller;
    struct tables tables;
    const void *request;
    void *response;
    tables_work *work;
};

int call_begin(struct call *call, pd_rpc_context *context, const void *request, void *response,
               pd_error *err);

/* Runs `work`, which gets the call and fills its response, as a change; unless the request is a
 * repeat, which gets the first response. */
int call_change(struct call *call, tables_work *work, pd_error *err);

/* A record in the caller's name. */
struct deed call_deed(const struct call *call, const char *action, const char *server);

/* In registration.c. */
int set_tool_server(pd_rpc_context *context, const Paddock__V1__SetToolServerRequest *request,
                    Paddock__V1__SetToolServerResponse *response, pd_error *err);
int refresh_tool_server(pd_rpc_context *context,
                        const Paddock__V1__RefreshToolServerRequest *request,
                        Paddock__V1__RefreshToolServerResponse *response, pd_error *err);
int delete_tool_server(pd_rpc_context *context, const Paddock__V1__DeleteToolServerRequest *request,
                       Paddock__V1__DeleteToolServerResponse *response, pd_error *err);
