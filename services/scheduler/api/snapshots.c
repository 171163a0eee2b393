/* SnapshotService. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/stream/pump.h"
#include "paddock/internal/v1/store.rpc.h"
#include "paddock/internal/v1/trail.rpc.h"
#include "paddock/v1/snapshots.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/operate.h"
#include "services/scheduler/history/disposal.h"
#include "services/scheduler/policy/stock.h"
#include "services/scheduler/store/hosts.h"

static int check_name(pd_db_transaction *transaction, const struct call *call, pd_error *err)
{
    const Paddock__V1__CreateSnapshotRequest *request = call->request;
    struct host_list hosts = {0};
    if (access_check_snapshot_name(&call->caller, request->name, err) < 0 ||
        snapshot_check_name(request->name, err) < 0 ||
        (*request->name && hosts_peek_all(transaction, &hosts, call->arena, err) < 0))
        return -1;
    if (pd_text_equal(request->name, DEFAULT_TEMPLATE) || stock_has(hosts, request->name))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is a stock template; choose another name",
                       request->name);
    return 0;
}

/* The new snapshot shares the data of the pause. */
static operation_record *keep_pause(pd_db_transaction *transaction, const struct call *call,
                                    struct sandbox *sandbox, pd_error *err)
{
    const Paddock__V1__CreateSnapshotRequest *request = call->request;
    struct snapshot kept;
    if (snapshots_make_room(transaction, sandbox, request->name, request->move_name, err) < 0 ||
        snapshots_lock(transaction, sandbox->tenant_id, sandbox->pause_snapshot_id, &kept,
                       call->arena, err) < 0)
        return NULL;
    kept.parent_id = kept.id;
    kept.id = new_id(call->arena);
    kept.kind = SNAPSHOT_MANUAL;
    kept.name = request->name;
    kept.disk_only |= request->disk_only;
    kept.stored_bytes = kept.stall_us = 0;
    snapshots_add_pending(transaction, &kept);
    snapshots_publish(transaction, &kept);
    if (sandboxes_move(transaction, sandbox, &(struct move){MOVE_SNAPSHOT, kept.id}, err) < 0)
        return NULL;
    sandboxes_save(transaction, sandbox);
    operation_record *operation = operation_immediate(sandbox, call->arena);
    operation->outcome->snapshot = snapshot_describe(&kept, call->arena);
    return operation;
}

static operation_record *plan_snapshot(pd_db_transaction *transaction, struct call *call,
                                       struct sandbox *sandbox, pd_error *err)
{
    const Paddock__V1__CreateSnapshotRequest *request = call->request;
    if (check_name(transaction, call, err) < 0 ||
        operate_lock_free(transaction, call, request->sandbox_id, sandbox, err) < 0)
        return NULL;
    if (sandbox->state == SANDBOX_PAUSED)
        return keep_pause(transaction, call, sandbox, err);
    if (sandbox->state != SANDBOX_RUNNING) {
        sandbox_fail_not_running(sandbox, err);
        return NULL;
    }
    /* It is checked again once the snapshot is stored, and only then is a name moved. */
    if (snapshots_check_room(transaction, sandbox, request->name, request->move_name, err) < 0)
        return NULL;
    operation_record *operation =
        operation_begin(sandbox, OPERATION_SNAPSHOT, pd_wall_us(), call->arena);
    operation_plan_save(operation, SNAPSHOT_MANUAL, request->disk_only);
    operation->save->name = request->name;
    operation->save->move_name = request->move_name;
    return operation;
}

static int create_snapshot(pd_rpc_context *context,
                           const Paddock__V1__CreateSnapshotRequest *request,
                           Paddock__V1__CreateSnapshotResponse *response, pd_error *err)
{
    const operation_record *ended = operate_call(context, request, plan_snapshot, err);
    if (!ended)
        return -1;
    response->snapshot = ended->outcome->snapshot;
    return 0;
}

static operation_record *plan_command_snapshot(pd_db_transaction *transaction, struct call *call,
                                               struct sandbox *sandbox, pd_error *err)
{
    const Paddock__Internal__V1__SnapshotBeforeCommandRequest *request = call->request;
    if (operate_lock_free(transaction, call, request->sandbox_id, sandbox, err) < 0)
        return NULL;
    /* The gateway's route was old, and it looks again. */
    if (sandbox->state != SANDBOX_RUNNING)
        return operation_immediate(sandbox, call->arena);
    operation_record *operation =
        operation_begin(sandbox, OPERATION_SNAPSHOT, pd_wall_us(), call->arena);
    operation_plan_save(operation, SNAPSHOT_COMMAND, false);
    return operation;
}

static int snapshot_before_command(
    pd_rpc_context *context, const Paddock__Internal__V1__SnapshotBeforeCommandRequest *request,
    Paddock__Internal__V1__SnapshotBeforeCommandResponse *response, pd_error *err)
{
    struct call call = {.scheduler = context->user,
                        .caller.tenant_id = request->tenant_id,
                        .deadline_ms = context->deadline_ms,
                        .arena = context->arena,
                        .request = request};
    const operation_record *ended = operate(&call, plan_command_snapshot, err);
    if (!ended)
        return -1;
    response->snapshot = ended->outcome->snapshot;
    return 0;
}

static int get_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__GetSnapshotRequest *request = call->request;
    Paddock__V1__GetSnapshotResponse *response = call->response;
    struct snapshot snapshot;
    pd_db_commit_lazily(transaction);
    if (snapshots_lock(transaction, call->caller.tenant_id, request->snapshot, &snapshot,
                       call->arena, err) < 0)
        return -1;
    response->snapshot = snapshot_describe(&snapshot, call->arena);
    return 0;
}

static int get_snapshot(pd_rpc_context *context, const Paddock__V1__GetSnapshotRequest *request,
                        Paddock__V1__GetSnapshotResponse *response, pd_error *err)
{
    return call_transact(context, request, response, get_work, err);
}

static int check_filter(pd_db_transaction *transaction, const struct call *call,
                        struct snapshot_filter *filter, pd_error *err)
{
    const Paddock__V1__ListSnapshotsRequest *request = call->request;
    *filter = (struct snapshot_filter){call->caller.tenant_id, .kinds = request->n_kinds ? 0 : ~0U};
    for (size_t i = 0; i < request->n_kinds; i++) {
        if (request->kinds[i] < SNAPSHOT_MANUAL || request->kinds[i] > SNAPSHOT_COMMAND)
            return pd_fail(err, PD_INVALID_ARGUMENT, "%d in kinds is no kind of snapshot",
                           (int)request->kinds[i]);
        filter->kinds |= 1U << request->kinds[i];
    }
    if (!*request->sandbox_id)
        return 0;
    filter->sandbox_id = request->sandbox_id;
    struct sandbox sandbox;
    if (sandboxes_peek(transaction, request->sandbox_id, &sandbox, call->arena, err) < 0)
        return -1;
    return call_check_sandbox(call, &sandbox, DELETED_TOO, err);
}

static int list_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__ListSnapshotsRequest *request = call->request;
    Paddock__V1__ListSnapshotsResponse *response = call->response;
    pd_page page;
    struct snapshot_filter filter;
    struct snapshot_list list;
    if (pd_page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        check_filter(transaction, call, &filter, err) < 0 ||
        snapshots_list(transaction, &filter, &page, &list, call->arena, err) < 0)
        return -1;
    response->n_snapshots = PD_MIN(list.count, page.size);
    response->snapshots = pd_arena_array(call->arena, list.count, sizeof *response->snapshots);
    for (size_t i = 0; i < response->n_snapshots; i++)
        response->snapshots[i] = snapshot_describe(&list.items[i], call->arena);
    if (list.count > page.size) {
        const struct snapshot *last = &list.items[page.size - 1];
        response->next_page_token = pd_page_token(last->create_time, last->id, call->arena);
    }
    return 0;
}

static int list_snapshots(pd_rpc_context *context, const Paddock__V1__ListSnapshotsRequest *request,
                          Paddock__V1__ListSnapshotsResponse *response, pd_error *err)
{
    return call_transact(context, request, response, list_work, err);
}

static int delete_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__DeleteSnapshotRequest *request = call->request;
    struct snapshot snapshot;
    struct sandbox sandbox;
    /* A snapshot is a pause's from the moment it is ready, or never, so the sandbox needs no lock.
     */
    if (snapshots_lock(transaction, call->caller.tenant_id, request->snapshot, &snapshot,
                       call->arena, err) < 0 ||
        sandboxes_peek(transaction, snapshot.sandbox_id, &sandbox, call->arena, err) < 0 ||
        call_check_owner(call, &sandbox, err) < 0)
        return -1;
    if (pd_text_equal(sandbox.pause_snapshot_id, snapshot.id))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "sandbox %s is paused in snapshot %s; resume or delete the sandbox first",
                       sandbox.id, snapshot.id);
    snapshots_hide(transaction, snapshot.id);
    return 0;
}

static int delete_snapshot(pd_rpc_context *context,
                           const Paddock__V1__DeleteSnapshotRequest *request,
                           Paddock__V1__DeleteSnapshotResponse *response, pd_error *err)
{
    return call_transact(context, request, response, delete_work, err);
}

/* ScrubChunks' messages have the same fields, so they pass as they are. The request does not: one
 * with unknown fields would choose a tenant. */
static int blank_request(void *user, pd_buffer *message, pd_error *err)
{
    (void)user;
    (void)err;
    pd_buffer_truncate(message, 0);
    return 0;
}

static void verify_snapshots(pd_rpc_context *context, pd_stream *stream)
{
    struct call call;
    pd_error err;
    if (call_begin(&call, context, NULL, NULL, &err) < 0)
        pd_stream_close(stream, &err);
    else
        pd_pump(stream, pd_rpc_open(call.scheduler->snapshot_store, &pd_method_scrub_chunks, NULL),
                &(pd_pump_hooks){.request = blank_request});
}

static int collect_snapshots(pd_rpc_context *context,
                             const Paddock__V1__CollectSnapshotsRequest *request,
                             Paddock__V1__CollectSnapshotsResponse *response, pd_error *err)
{
    struct call call;
    Paddock__Internal__V1__CollectChunksRequest collect =
        PADDOCK__INTERNAL__V1__COLLECT_CHUNKS_REQUEST__INIT;
    Paddock__Internal__V1__CollectChunksResponse *result;
    pd_rpc_options options = scheduler_patient_call(context->user);
    if (call_begin(&call, context, request, response, err) < 0 ||
        disposal_drop(call.scheduler, NULL, err) < 0 ||
        pd_call_collect_chunks(call.scheduler->snapshot_store, &options, &collect, call.arena,
                               &result, err) < 0)
        return -1;
    response->freed_bytes = result->freed_bytes;
    response->kept_bytes = result->kept_bytes;
    return 0;
}

void api_serve_snapshots(struct scheduler *scheduler)
{
    static const pd_snapshot_service_handlers handlers = {
        .create_snapshot = create_snapshot,
        .get_snapshot = get_snapshot,
        .list_snapshots = list_snapshots,
        .delete_snapshot = delete_snapshot,
        .verify_snapshots = verify_snapshots,
        .collect_snapshots = collect_snapshots,
    };
    static const pd_command_snapshot_service_handlers commands = {
        .snapshot_before_command = snapshot_before_command,
    };
    pd_serve_command_snapshot_service(scheduler->server, &commands, scheduler);
    pd_serve_snapshot_service(scheduler->server, &handlers, scheduler);
}
