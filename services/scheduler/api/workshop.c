/* WorkshopService, but for its sandboxes. */
#include "services/scheduler/api/workshop.h"

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/fleet/addresses.h"
#include "services/scheduler/policy/placement.h"
#include "services/scheduler/policy/request.h"
#include "services/scheduler/policy/stock.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/network.h"
#include "services/scheduler/store/snapshots.h"
#include "services/scheduler/store/tenants.h"

struct call workshop_call(pd_rpc_context *context, const void *request, void *response)
{
    return (struct call){
        .scheduler = context->user,
        .caller = {pd_message_string(request, "tenant_id"), "", PADDOCK__V1__ROLE__ROLE_MEMBER},
        .for_build = true,
        .deadline_ms = context->deadline_ms,
        .arena = context->arena,
        .request = request,
        .response = response};
}

Paddock__Internal__V1__BuildSnapshot *workshop_describe(const struct snapshot *snapshot,
                                                        pd_arena *arena)
{
    Paddock__Internal__V1__BuildSnapshot *message =
        pd_message_new(arena, &paddock__internal__v1__build_snapshot__descriptor);
    message->id = (char *)snapshot->id;
    message->tenant_id = (char *)snapshot->tenant_id;
    message->create_time = pd_timestamp_new(arena, snapshot->create_time);
    message->disk_only = snapshot->disk_only;
    message->shape = shape_describe(snapshot->shape, arena);
    message->runtime = (char *)snapshot->runtime;
    message->stored_bytes = snapshot->stored_bytes;
    return message;
}

static int issue_grant(const struct call *call, const char *snapshot_id, bool write, char **text,
                       Google__Protobuf__Duration **lifetime, pd_error *err)
{
    pd_snapshot_grant grant = {call->caller.tenant_id, snapshot_id, PD_GRANT_HOLDER_BUILDER, write};
    int64_t lifetime_ms;
    if (snapshots_check_build_grant(call->scheduler->db, &grant, err) < 0)
        return -1;
    *text = grants_issue_snapshot(call->scheduler->grants, &grant, &lifetime_ms, call->arena, err);
    *lifetime = pd_duration_new(call->arena, lifetime_ms);
    return *text ? 0 : -1;
}

static int begin_upload_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__Internal__V1__BeginDiskUploadRequest *request = call->request;
    Paddock__Internal__V1__BeginDiskUploadResponse *response = call->response;
    if (request->disk_mib == 0 || request->disk_mib > MAX_DISK_MIB)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a disk has 1 to %d MiB, and not %u", MAX_DISK_MIB,
                       request->disk_mib);
    if (tenants_hold(transaction, request->tenant_id, err) < 0)
        return -1;
    struct shape shape = DEFAULT_SHAPE;
    shape.disk_mib = request->disk_mib;
    struct snapshot upload =
        snapshot_new_upload(request->tenant_id, shape, pd_wall_us(), call->arena);
    snapshots_add_pending(transaction, &upload);
    response->snapshot_id = (char *)upload.id;
    return 0;
}

static int begin_disk_upload(pd_rpc_context *context,
                             const Paddock__Internal__V1__BeginDiskUploadRequest *request,
                             Paddock__Internal__V1__BeginDiskUploadResponse *response,
                             pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    if (call_run(&call, begin_upload_work, err) < 0)
        return -1;
    return issue_grant(&call, response->snapshot_id, true, &response->grant, &response->lifetime,
                       err);
}

static int finish_upload_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__Internal__V1__FinishDiskUploadRequest *request = call->request;
    Paddock__Internal__V1__FinishDiskUploadResponse *response = call->response;
    struct snapshot upload;
    snapshots_publish_upload(transaction, request->tenant_id, request->snapshot_id,
                             request->stored_bytes);
    if (snapshots_lock_for_build(transaction, request->tenant_id, request->snapshot_id, &upload,
                                 call->arena, err) < 0)
        return -1;
    response->snapshot = workshop_describe(&upload, call->arena);
    return 0;
}

static int finish_disk_upload(pd_rpc_context *context,
                              const Paddock__Internal__V1__FinishDiskUploadRequest *request,
                              Paddock__Internal__V1__FinishDiskUploadResponse *response,
                              pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    return call_run(&call, finish_upload_work, err);
}

static int grant_build_snapshot(pd_rpc_context *context,
                                const Paddock__Internal__V1__GrantBuildSnapshotRequest *request,
                                Paddock__Internal__V1__GrantBuildSnapshotResponse *response,
                                pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    return issue_grant(&call, request->snapshot_id, request->write, &response->grant,
                       &response->lifetime, err);
}

static int release_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__Internal__V1__ReleaseBuildSnapshotsRequest *request = call->request;
    if (request->n_snapshot_ids > BUILD_SNAPSHOT_BATCH)
        return pd_fail(err, PD_INVALID_ARGUMENT, "release at most %d snapshots at once",
                       BUILD_SNAPSHOT_BATCH);
    pd_autobuffer pd_buffer ids = {0};
    for (size_t i = 0; i < request->n_snapshot_ids; i++)
        if (pd_text_is_name(request->snapshot_ids[i], PD_ID_SIZE))
            pd_buffer_printf(&ids, "%s,", request->snapshot_ids[i]);
    snapshots_release(transaction, request->tenant_id, pd_buffer_text(&ids));
    return 0;
}

static int release_build_snapshots(
    pd_rpc_context *context, const Paddock__Internal__V1__ReleaseBuildSnapshotsRequest *request,
    Paddock__Internal__V1__ReleaseBuildSnapshotsResponse *response, pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    return call_run(&call, release_work, err);
}

static int list_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__Internal__V1__ListBuildSnapshotsRequest *request = call->request;
    Paddock__Internal__V1__ListBuildSnapshotsResponse *response = call->response;
    int64_t min_age_ms;
    struct snapshot_list list;
    if (request_check_timeout(request->min_age, &min_age_ms, err) < 0 ||
        snapshots_list_for_build(transaction, request->after_id,
                                 pd_wall_us() - PD_MAX(min_age_ms, 0) * US_PER_MS, &list,
                                 call->arena, err) < 0)
        return -1;
    response->n_snapshots = list.count;
    response->snapshots = pd_arena_array(call->arena, list.count, sizeof *response->snapshots);
    for (size_t i = 0; i < list.count; i++)
        response->snapshots[i] = workshop_describe(&list.items[i], call->arena);
    return 0;
}

static int list_build_snapshots(pd_rpc_context *context,
                                const Paddock__Internal__V1__ListBuildSnapshotsRequest *request,
                                Paddock__Internal__V1__ListBuildSnapshotsResponse *response,
                                pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    return call_run(&call, list_work, err);
}

static void describe_hosts(struct host_list hosts,
                           Paddock__Internal__V1__DescribeWorkshopResponse *response,
                           pd_arena *arena)
{
    size_t count;
    stock_template **stock = stock_list(hosts, &count, arena);
    response->n_stock_templates = response->n_stock_records = count;
    response->stock_templates = pd_arena_array(arena, count, sizeof *response->stock_templates);
    response->stock_records = pd_arena_array(arena, count, sizeof *response->stock_records);
    template_record *blank =
        pd_message_new(arena, &paddock__internal__v1__template_record__descriptor);
    for (size_t i = 0; i < count; i++) {
        response->stock_templates[i] = stock[i]->name;
        response->stock_records[i] = stock[i]->record ? stock[i]->record : blank;
    }
    response->runtimes =
        placement_runtimes(hosts, NULL, pd_wall_us(), &response->n_runtimes, arena);
}

static int describe_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__Internal__V1__DescribeWorkshopRequest *request = call->request;
    Paddock__Internal__V1__DescribeWorkshopResponse *response = call->response;
    struct bounds bounds;
    struct host_list hosts;
    pd_db_commit_lazily(transaction);
    if (tenants_hold(transaction, request->tenant_id, err) < 0 ||
        network_find_bounds(transaction, request->tenant_id, &bounds, call->arena, err) < 0 ||
        hosts_peek_all(transaction, &hosts, call->arena, err) < 0)
        return -1;
    response->grant = (Paddock__V1__NetworkGrant *)bounds.grant;
    response->fleet_addresses =
        addresses_list(call->scheduler->addresses, &response->n_fleet_addresses, call->arena);
    describe_hosts(hosts, response, call->arena);
    if (!*request->name)
        return 0;
    response->is_snapshot = snapshots_lock(transaction, request->tenant_id, request->name,
                                           &(struct snapshot){0}, call->arena, err) == 0;
    return response->is_snapshot || err->code == PD_NOT_FOUND ? 0 : -1;
}

static int describe_workshop(pd_rpc_context *context,
                             const Paddock__Internal__V1__DescribeWorkshopRequest *request,
                             Paddock__Internal__V1__DescribeWorkshopResponse *response,
                             pd_error *err)
{
    struct call call = workshop_call(context, request, response);
    return call_run(&call, describe_work, err);
}

void api_serve_workshop(struct scheduler *scheduler)
{
    static const pd_workshop_service_handlers handlers = {
        .create_build_sandbox = create_build_sandbox,
        .renew_build_sandbox = renew_build_sandbox,
        .delete_build_sandbox = delete_build_sandbox,
        .create_build_snapshot = create_build_snapshot,
        .begin_disk_upload = begin_disk_upload,
        .finish_disk_upload = finish_disk_upload,
        .grant_build_snapshot = grant_build_snapshot,
        .release_build_snapshots = release_build_snapshots,
        .list_build_snapshots = list_build_snapshots,
        .describe_workshop = describe_workshop,
    };
    pd_serve_workshop_service(scheduler->server, &handlers, scheduler);
}
