/* SandboxService. */
#include "services/scheduler/store/sandboxes.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/api/create.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/events/watchers.h"
#include "services/scheduler/fleet/reconciler.h"
#include "services/scheduler/fleet/workers.h"

/* Large labels end a page early, so that it stays well within a message. */
#define MAX_PAGE_BYTES (PD_MAX_MESSAGE / 2)

static int check_visible(const struct call *call, const struct sandbox *sandbox, pd_error *err)
{
    if (!pd_text_equal(sandbox->tenant_id, call->caller.tenant_id) ||
        sandbox_is_gone(sandbox, pd_wall_us()))
        return sandbox_fail_not_found(sandbox->id, err);
    return 0;
}

static int lock_visible(pd_db_transaction *transaction, const struct call *call, const char *id,
                        struct sandbox *sandbox, pd_error *err)
{
    if (sandboxes_lock(transaction, id, sandbox, call->arena, err) < 0)
        return -1;
    return check_visible(call, sandbox, err);
}

static int change(pd_rpc_context *context, const void *request, void *response, call_work *work,
                  pd_error *err)
{
    if (call_transact(context, request, response, work, err) < 0)
        return -1;
    relay_notify(((struct scheduler *)context->user)->relay);
    return 0;
}

static int get_sandbox(pd_rpc_context *context, const Paddock__V1__GetSandboxRequest *request,
                       Paddock__V1__GetSandboxResponse *response, pd_error *err)
{
    struct call call;
    struct sandbox sandbox;
    if (call_begin(&call, context, request, response, err) < 0 ||
        sandboxes_get(call.scheduler->db, request->sandbox_id, &sandbox, call.arena, err) < 0 ||
        check_visible(&call, &sandbox, err) < 0)
        return -1;
    response->sandbox = sandbox_describe(&sandbox, call.arena);
    return 0;
}

static int list_sandboxes(pd_rpc_context *context, const Paddock__V1__ListSandboxesRequest *request,
                          Paddock__V1__ListSandboxesResponse *response, pd_error *err)
{
    struct call call;
    struct page page;
    struct sandbox_filter filter;
    struct sandbox_list list;
    if (call_begin(&call, context, request, response, err) < 0 ||
        page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        request_check_filter(request, &filter, call.arena, err) < 0 ||
        sandboxes_list(call.scheduler->db, call.caller.tenant_id, &filter, &page, &list, call.arena,
                       err) < 0)
        return -1;

    response->sandboxes = pd_arena_array(call.arena, list.count, sizeof *response->sandboxes);
    size_t count = 0;
    for (size_t bytes = 0; count < PD_MIN(list.count, page.size) && bytes < MAX_PAGE_BYTES;
         count++) {
        response->sandboxes[count] = sandbox_describe(&list.items[count], call.arena);
        bytes += protobuf_c_message_get_packed_size(&response->sandboxes[count]->base);
    }
    response->n_sandboxes = count;
    if (count < list.count)
        response->next_page_token =
            page_token(list.items[count - 1].create_time, list.items[count - 1].id, call.arena);
    return 0;
}

static int connect_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__ConnectSandboxRequest *request = call->request;
    Paddock__V1__ConnectSandboxResponse *response = call->response;
    int64_t min_timeout_ms;
    struct sandbox sandbox;
    if (request_check_timeout(request->min_timeout, &min_timeout_ms, err) < 0 ||
        lock_visible(transaction, call, request->sandbox_id, &sandbox, err) < 0)
        return -1;
    if (sandbox.state != SANDBOX_RUNNING)
        return sandbox_fail_not_running(&sandbox, err);
    struct move move = {MOVE_SET_DEADLINE, .deadline = lifecycle_extended_deadline(
                                               &sandbox, min_timeout_ms, pd_wall_us())};
    if (move.deadline != sandbox.expire_time &&
        sandboxes_move(transaction, &sandbox, &move, err) < 0)
        return -1;
    response->sandbox = sandbox_describe(&sandbox, call->arena);
    response->access_token = secret_access_token(&call->scheduler->secret, sandbox.id, call->arena);
    return 0;
}

static int connect_sandbox(pd_rpc_context *context,
                           const Paddock__V1__ConnectSandboxRequest *request,
                           Paddock__V1__ConnectSandboxResponse *response, pd_error *err)
{
    return change(context, request, response, connect_work, err);
}

static int set_timeout_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__SetSandboxTimeoutRequest *request = call->request;
    Paddock__V1__SetSandboxTimeoutResponse *response = call->response;
    int64_t timeout_ms;
    struct sandbox sandbox;
    if (request_check_timeout(request->timeout, &timeout_ms, err) < 0 ||
        lock_visible(transaction, call, request->sandbox_id, &sandbox, err) < 0)
        return -1;
    struct move move = {MOVE_SET_DEADLINE,
                        .deadline = lifecycle_deadline(timeout_ms, pd_wall_us())};
    if (sandboxes_move(transaction, &sandbox, &move, err) < 0)
        return -1;
    response->sandbox = sandbox_describe(&sandbox, call->arena);
    return 0;
}

static int set_sandbox_timeout(pd_rpc_context *context,
                               const Paddock__V1__SetSandboxTimeoutRequest *request,
                               Paddock__V1__SetSandboxTimeoutResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    if (change(context, request, response, set_timeout_work, err) < 0)
        return -1;
    if (request->timeout)
        reconciler_expect_expiry(scheduler->reconciler, pd_duration_ms(request->timeout));
    return 0;
}

static int delete_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__DeleteSandboxRequest *request = call->request;
    struct sandbox sandbox;
    if (lock_visible(transaction, call, request->sandbox_id, &sandbox, err) < 0)
        return -1;
    return sandboxes_move(transaction, &sandbox, &(struct move){MOVE_DELETE}, err);
}

static int stop_vm(struct scheduler *scheduler, const char *id, pd_arena *arena, pd_error *err)
{
    struct sandbox sandbox;
    scoped_seat struct seat seat = {0};
    if (sandboxes_get(scheduler->db, id, &sandbox, arena, err) < 0 ||
        workers_take_seat(scheduler->workers, sandbox.tenant_id, &seat, err) < 0)
        return -1;
    return workers_stop_sandbox(scheduler->workers,
                                (struct worker){sandbox.host_id, sandbox.host_address}, id,
                                sandbox.generation, err);
}

static int delete_sandbox(pd_rpc_context *context, const Paddock__V1__DeleteSandboxRequest *request,
                          Paddock__V1__DeleteSandboxResponse *response, pd_error *err)
{
    if (change(context, request, response, delete_work, err) < 0)
        return -1;
    pd_error failure;
    if (stop_vm(context->user, request->sandbox_id, context->arena, &failure) < 0)
        pd_log_warn("the reconciler will stop the VM of sandbox %s: %s", request->sandbox_id,
                    failure.message);
    return 0;
}

static void watch_events(pd_rpc_context *context, pd_stream *stream)
{
    struct call call;
    pd_error err;
    if (call_begin(&call, context, NULL, NULL, &err) < 0)
        pd_stream_close(stream, &err);
    else
        watchers_add(call.scheduler->watchers, call.caller.tenant_id, stream);
}

void api_serve_sandboxes(struct scheduler *scheduler)
{
    static const pd_sandbox_service_handlers handlers = {
        .create_sandbox = create_sandbox,
        .get_sandbox = get_sandbox,
        .list_sandboxes = list_sandboxes,
        .connect_sandbox = connect_sandbox,
        .set_sandbox_timeout = set_sandbox_timeout,
        .delete_sandbox = delete_sandbox,
        .watch_events = watch_events,
    };
    pd_serve_sandbox_service(scheduler->server, &handlers, scheduler);
}
