/* The calls that have business with a server, or with its sandboxes. */
#include "common/base/reason.h"
#include "services/tool-gateway/api/call.h"
#include "services/tool-gateway/links/sandbox.h"
#include "services/tool-gateway/registry/refresh.h"
#include "services/tool-gateway/registry/settings.h"

#define MAX_VISITS 8

struct visit {
    struct call call;
    struct errand errand;
    struct listing listing;
    const char *held;
    const char *replaced; /* the version that the change has ended */
    bool is_stored;
};

static void visit_done(struct visit *visit)
{
    errand_done(&visit->errand);
    listing_done(&visit->listing);
}

/* Returns 1 for a repeat, which has its response. */
static int visit_begin(struct visit *visit, pd_rpc_context *context, const void *request,
                       void *response, pd_error *err)
{
    struct call *call = &visit->call;
    if (call_begin(call, context, request, response, err) < 0)
        return -1;
    visit->errand = (struct errand){call->gateway, call->tables, .sandbox_id = "", .owner = ""};
    return tables_recall(&call->tables, &call->caller, request, response, err);
}

static int list_tools(struct visit *visit, pd_error *err)
{
    struct errand *errand = &visit->errand;
    const Paddock__V1__ToolServer *settings = visit->listing.server = errand->server.settings;
    struct deed deed = call_deed(&visit->call, "listed", settings->name);
    deed_name_secrets(&deed, settings);
    scoped_mark tally_mark mark = {0};
    if (tally_add(errand->gateway->work, deed.tenant_id, MAX_VISITS, "a tenant",
                  "registrations and refreshes", &mark, err) < 0 ||
        deed_announce(&deed, err) < 0)
        return -1;
    if (errand_begin(errand, err) == 0 && errand_list(errand, &visit->listing, err) == 0) {
        deed_end(&deed, "ok", NULL);
        return 0;
    }
    deed_end(&deed, "failed", err->message);
    /* Clients would take the codes for a server's silence as the API's own. */
    bool is_servers = pd_error_is(err, PD_REASON_TOOL_SERVER_FAILED);
    return pd_fail_reason(err, is_servers ? PD_FAILED_PRECONDITION : err->code, err->reason,
                          "tool server %s: %s%s%s", settings->name, err->message,
                          errand->last_words ? ". Its last output: " : "",
                          errand->last_words ? errand->last_words : "");
}

static int save(const struct tables *tables, void *user, pd_error *err)
{
    struct visit *visit = PD_CONTAINER(user, struct visit, call);
    const Paddock__V1__SetToolServerRequest *request = visit->call.request;
    Paddock__V1__SetToolServerResponse *response = visit->call.response;
    const struct server *server = &visit->errand.server;
    visit->is_stored = true;
    if (servers_save(tables, server, &visit->replaced, err) < 0 ||
        refresh_store(tables, server, &visit->listing, !visit->replaced && !request->hold,
                      &visit->held, err) < 0)
        return -1;
    return servers_describe(tables, server->settings->name, &response->server, err);
}

int set_tool_server(pd_rpc_context *context, const Paddock__V1__SetToolServerRequest *request,
                    Paddock__V1__SetToolServerResponse *response, pd_error *err)
{
    pd_cleanup(visit_done) struct visit visit = {0};
    int begun = visit_begin(&visit, context, request, response, err);
    if (begun != 0)
        return begun < 0 ? -1 : 0;
    char version[PD_ID_SIZE];
    pd_random_id(version);
    struct server *server = &visit.errand.server;
    *server = (struct server){version, settings_normalize(request->server, context->arena, err)};
    if (!server->settings)
        return -1;
    int result = list_tools(&visit, err) < 0 ? -1 : call_change(&visit.call, save, err);
    const char *unused = result == 0 && visit.is_stored ? visit.replaced : version;
    if (unused)
        sandboxes_delete(visit.call.gateway, &visit.call.tables, server->settings->name, unused);
    if (result == 0)
        refresh_report(&visit.errand, visit.held);
    return result;
}

static int update(const struct tables *tables, void *user, pd_error *err)
{
    struct visit *visit = PD_CONTAINER(user, struct visit, call);
    Paddock__V1__RefreshToolServerResponse *response = visit->call.response;
    const struct server *server = &visit->errand.server;
    if (refresh_store(tables, server, &visit->listing, false, &visit->held, err) < 0)
        return -1;
    return servers_describe(tables, server->settings->name, &response->server, err);
}

int refresh_tool_server(pd_rpc_context *context,
                        const Paddock__V1__RefreshToolServerRequest *request,
                        Paddock__V1__RefreshToolServerResponse *response, pd_error *err)
{
    pd_cleanup(visit_done) struct visit visit = {0};
    int begun = visit_begin(&visit, context, request, response, err);
    if (begun != 0)
        return begun < 0 ? -1 : 0;
    if (servers_find(&visit.call.tables, request->tool_server, &visit.errand.server, err) < 0 ||
        list_tools(&visit, err) < 0)
        return -1;
    if (call_change(&visit.call, update, err) < 0) {
        errand_doubt(&visit.errand);
        return -1;
    }
    refresh_report(&visit.errand, visit.held);
    return 0;
}

static int erase(const struct tables *tables, void *user, pd_error *err)
{
    struct visit *visit = PD_CONTAINER(user, struct visit, call);
    const Paddock__V1__DeleteToolServerRequest *request = visit->call.request;
    return servers_delete(tables, request->tool_server, &visit->replaced, err);
}

int delete_tool_server(pd_rpc_context *context, const Paddock__V1__DeleteToolServerRequest *request,
                       Paddock__V1__DeleteToolServerResponse *response, pd_error *err)
{
    struct visit visit = {0};
    if (call_begin(&visit.call, context, request, response, err) < 0 ||
        call_change(&visit.call, erase, err) < 0)
        return -1;
    if (visit.replaced)
        sandboxes_delete(visit.call.gateway, &visit.call.tables, request->tool_server,
                         visit.replaced);
    return 0;
}
