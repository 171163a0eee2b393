/* ToolshedService. Its calls are those of a member whose owner no key can have, so they pass the
 * checks and the quotas of the public ones. */
#include "common/base/random.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/policy/tools.h"
#include "paddock/internal/v1/toolshed.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/lifecycle.h"
#include "services/scheduler/api/workshop.h"
#include "services/scheduler/store/sandboxes.h"

static int begin(struct call *call, pd_rpc_context *context, const void *request, void *response,
                 pd_error *err)
{
    const char *server = pd_message_string(request, "server");
    *call = workshop_call(context, request, response);
    call->for_build = false;
    call->uses = true;
    call->caller.owner = pd_arena_format(context->arena, "tool-server:%s", server);
    if (!pd_text_is_name(call->caller.tenant_id, PD_ID_SIZE) ||
        !pd_text_is_name(server, PD_MAX_TOOL_SERVER_NAME))
        return pd_fail(err, PD_INVALID_ARGUMENT, "name a tenant and a tool server");
    return 0;
}

/* Unlike a member's, these calls do not reach the sandboxes that have no owner. */
static int begin_on_own(struct call *call, pd_rpc_context *context, const void *request,
                        void *response, pd_error *err)
{
    struct sandbox sandbox;
    if (begin(call, context, request, response, err) < 0 ||
        sandboxes_get(call->scheduler->db, pd_message_string(request, "sandbox_id"), &sandbox,
                      call->arena, err) < 0)
        return -1;
    return pd_text_equal(sandbox.owner, call->caller.owner)
               ? 0
               : sandbox_fail_not_found(sandbox.id, err);
}

static int create_tool_sandbox(pd_rpc_context *context,
                               const Paddock__Internal__V1__CreateToolSandboxRequest *request,
                               Paddock__Internal__V1__CreateToolSandboxResponse *response,
                               pd_error *err)
{
    Paddock__V1__CreateSandboxResponse created = PADDOCK__V1__CREATE_SANDBOX_RESPONSE__INIT;
    struct call call;
    if (begin(&call, context, request, &created, err) < 0)
        return -1;
    if (!request->sandbox || !request->sandbox->timeout)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a tool server's sandbox needs a timeout");
    call.request = request->sandbox;
    if (create_sandbox_as(context, &call, err) < 0)
        return -1;
    response->sandbox_id = created.sandbox ? created.sandbox->id : NULL;
    return 0;
}

static int renew_tool_sandbox(pd_rpc_context *context,
                              const Paddock__Internal__V1__RenewToolSandboxRequest *request,
                              Paddock__Internal__V1__RenewToolSandboxResponse *response,
                              pd_error *err)
{
    struct call call;
    if (begin_on_own(&call, context, request, response, err) < 0)
        return -1;
    Paddock__Internal__V1__RenewBuildSandboxRequest renewal =
        PADDOCK__INTERNAL__V1__RENEW_BUILD_SANDBOX_REQUEST__INIT;
    renewal.sandbox_id = request->sandbox_id;
    renewal.timeout = request->timeout;
    call.request = &renewal;
    response->route = workshop_renew(&call, err);
    return response->route ? 0 : -1;
}

static int delete_tool_sandbox(pd_rpc_context *context,
                               const Paddock__Internal__V1__DeleteToolSandboxRequest *request,
                               Paddock__Internal__V1__DeleteToolSandboxResponse *response,
                               pd_error *err)
{
    struct call call;
    if (begin_on_own(&call, context, request, response, err) < 0)
        return pd_error_is(err, PD_REASON_SANDBOX_NOT_FOUND) ? 0 : -1;
    Paddock__Internal__V1__DeleteBuildSandboxRequest deletion =
        PADDOCK__INTERNAL__V1__DELETE_BUILD_SANDBOX_REQUEST__INIT;
    deletion.sandbox_id = request->sandbox_id;
    call.request = &deletion;
    return workshop_delete(&call, err);
}

void api_serve_toolshed(struct scheduler *scheduler)
{
    static const pd_toolshed_service_handlers handlers = {
        .create_tool_sandbox = create_tool_sandbox,
        .renew_tool_sandbox = renew_tool_sandbox,
        .delete_tool_sandbox = delete_tool_sandbox,
    };
    pd_serve_toolshed_service(scheduler->server, &handlers, scheduler);
}
