#include "services/tool-gateway/api/call.h"

int call_begin(struct call *call, pd_rpc_context *context, const void *request, void *response,
               pd_error *err)
{
    *call = (struct call){context->user, .request = request, .response = response};
    if (pd_caller_of(context, &call->caller, err) < 0)
        return -1;
    call->tables = (struct tables){call->gateway->db, call->caller.tenant_id, context->arena};
    return 0;
}

static int change_once(const struct tables *tables, void *user, pd_error *err)
{
    struct call *call = user;
    int recalled = tables_recall(tables, &call->caller, call->request, call->response, err);
    if (recalled != 0)
        return recalled < 0 ? -1 : 0;
    if (call->work(tables, call, err) < 0)
        return -1;
    return tables_remember(tables, &call->caller, call->request, call->response, err);
}

int call_change(struct call *call, tables_work *work, pd_error *err)
{
    call->work = work;
    return tables_change(&call->tables, change_once, call, err);
}

struct deed call_deed(const struct call *call, const char *action, const char *server)
{
    struct deed deed = {call->gateway, call->tables.arena, call->caller.tenant_id};
    deed_describe(&deed, action, server);
    deed.event->chain = (Paddock__V1__Chain *)call->caller.chain;
    deed.event->key_id = (char *)call->caller.key_id;
    return deed;
}
