/* SandboxService. */
#include "services/scheduler/store/sandboxes.h"
#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/api/effects.h"
#include "services/scheduler/api/lifecycle.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/events/watchers.h"
#include "services/scheduler/fleet/reconciler.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/history/disposal.h"
#include "services/scheduler/operations/record.h"
#include "services/scheduler/policy/drain.h"
#include "services/scheduler/store/tenants.h"

#define MOVE_POLL_MS 100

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
        call_check_sandbox(&call, &sandbox, LIVE_ONLY, err) < 0)
        return -1;
    response->sandbox = sandbox_describe(&sandbox, call.arena);
    return 0;
}

static int list_sandboxes(pd_rpc_context *context, const Paddock__V1__ListSandboxesRequest *request,
                          Paddock__V1__ListSandboxesResponse *response, pd_error *err)
{
    struct call call;
    pd_page page;
    struct sandbox_filter filter;
    struct sandbox_list list;
    if (call_begin(&call, context, request, response, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        request_check_filter(request, &filter, call.arena, err) < 0 ||
        sandboxes_list(call.scheduler->db, call.caller.tenant_id, &filter, &page, &list, call.arena,
                       err) < 0)
        return -1;

    response->sandboxes = pd_arena_array(call.arena, list.count, sizeof *response->sandboxes);
    size_t count = 0;
    for (size_t bytes = 0; count < PD_MIN(list.count, page.size) && bytes < PD_MAX_PAGE_BYTES;
         count++) {
        response->sandboxes[count] = sandbox_describe(&list.items[count], call.arena);
        bytes += protobuf_c_message_get_packed_size(&response->sandboxes[count]->base);
    }
    response->n_sandboxes = count;
    if (count < list.count)
        response->next_page_token =
            pd_page_token(list.items[count - 1].create_time, list.items[count - 1].id, call.arena);
    return 0;
}

static int set_timeout_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__SetSandboxTimeoutRequest *request = call->request;
    Paddock__V1__SetSandboxTimeoutResponse *response = call->response;
    int64_t timeout_ms;
    struct sandbox sandbox;
    if (request_check_timeout(request->timeout, &timeout_ms, err) < 0 ||
        call_lock_sandbox(transaction, call, request->sandbox_id, LIVE_ONLY, &sandbox, err) < 0)
        return -1;
    if (move_is_under_way(&sandbox) && sandbox.state == SANDBOX_PAUSED)
        return operation_check_free(&sandbox, err);
    struct move move = {MOVE_SET_DEADLINE,
                        .deadline = lifecycle_deadline(timeout_ms, pd_wall_us())};
    if (sandboxes_move(transaction, &sandbox, &move, err) < 0)
        return -1;
    sandbox.timeout_ms = timeout_ms;
    sandboxes_save(transaction, &sandbox);
    response->sandbox = sandbox_describe(&sandbox, call->arena);
    return 0;
}

static int set_sandbox_timeout(pd_rpc_context *context,
                               const Paddock__V1__SetSandboxTimeoutRequest *request,
                               Paddock__V1__SetSandboxTimeoutResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    if (change(context, request, response, set_timeout_work, err) < 0)
        return pd_error_is(err, PD_REASON_SANDBOX_BUSY) ? pd_rpc_again(context, MOVE_POLL_MS) : -1;
    if (request->timeout)
        reconciler_expect_expiry(scheduler->reconciler, pd_duration_ms(request->timeout));
    return 0;
}

static int set_ports_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__SetPortSettingsRequest *request = call->request;
    Paddock__V1__SetPortSettingsResponse *response = call->response;
    struct sandbox sandbox;
    if (call_lock_sandbox(transaction, call, request->sandbox_id, LIVE_ONLY, &sandbox, err) < 0 ||
        request_set_ports(request->ports, &sandbox, call->arena, err) < 0)
        return -1;
    sandboxes_save_ports(transaction, &sandbox);
    response->sandbox = sandbox_describe(&sandbox, call->arena);
    return 0;
}

static int set_port_settings(pd_rpc_context *context,
                             const Paddock__V1__SetPortSettingsRequest *request,
                             Paddock__V1__SetPortSettingsResponse *response, pd_error *err)
{
    return call_transact(context, request, response, set_ports_work, err);
}

static int delete_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__DeleteSandboxRequest *request = call->request;
    struct sandbox sandbox;
    if (call_lock_sandbox(transaction, call, request->sandbox_id,
                          request->purge ? DELETED_TOO : LIVE_ONLY, &sandbox, err) < 0)
        return -1;
    if (sandbox.state != SANDBOX_DELETED &&
        record_interruption(transaction, &sandbox, &(struct move){MOVE_DELETE}, call->arena, err) <
            0)
        return -1;
    if (request->purge)
        snapshots_purge_history(transaction, sandbox.id, true);
    return 0;
}

/* What a delete waits for, although the reconciler and the janitor would see to it too. */
static int clear_away(struct call *call, const char *id, bool purge, pd_error *err)
{
    struct scheduler *scheduler = call->scheduler;
    scoped_seat struct seat seat = {0};
    call_stop_vm(call, id);
    if (purge && (workers_take_seat(scheduler->workers, call->caller.tenant_id, &seat, err) < 0 ||
                  disposal_finish(scheduler, call->caller.tenant_id, err) < 0))
        return pd_wrap(err, "the sandbox is deleted, and its history will be erased later");
    if (purge && disposal_erase_records(scheduler, call->caller.tenant_id, id, err) < 0)
        return pd_wrap(err, "the sandbox is deleted, but its log may remain; purge it again");
    return 0;
}

static int delete_sandbox(pd_rpc_context *context, const Paddock__V1__DeleteSandboxRequest *request,
                          Paddock__V1__DeleteSandboxResponse *response, pd_error *err)
{
    struct call call;
    bool purges;
    if (change(context, request, response, delete_work, err) < 0 ||
        call_begin(&call, context, request, response, err) < 0 ||
        tenants_purges_on_delete(call.scheduler->db, call.caller.tenant_id, &purges, err) < 0)
        return -1;
    return clear_away(&call, request->sandbox_id, request->purge || purges, err);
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
        .set_port_settings = set_port_settings,
        .pause_sandbox = pause_sandbox,
        .resume_sandbox = resume_sandbox,
        .fork_sandbox = fork_sandbox,
        .rollback_sandbox = rollback_sandbox,
        .list_effects = list_effects,
        .delete_sandbox = delete_sandbox,
        .watch_events = watch_events,
    };
    pd_serve_sandbox_service(scheduler->server, &handlers, scheduler);
}
