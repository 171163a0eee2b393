#include "services/snapshot-store/api/api.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "paddock/internal/v1/store.rpc.h"
#include "services/snapshot-store/api/access.h"
#include "services/snapshot-store/api/accounts.h"
#include "services/snapshot-store/api/volumes.h"
#include "services/snapshot-store/snapshots/reader.h"
#include "services/snapshot-store/snapshots/writer.h"
#include "services/snapshot-store/upkeep/collect.h"
#include "services/snapshot-store/upkeep/scrub.h"

enum { READERS = 64, WRITERS = 16, SCRUBBERS = 2, MAX_DROPS = 1000 };
enum { DOWNLOADS = 128, TENANT_DOWNLOADS = 16, UPLOADS = 48, TENANT_UPLOADS = 8 };
enum { MAX_REMEMBERED_GRANTS = 4096 };
#define MAX_COLLECTION_WAIT_MS 600000

typedef Paddock__Internal__V1__WriteSnapshotRequest WriteRequest;

struct api {
    struct store *store;
    struct api_settings settings;
    pd_grant_cache *grants;
    struct lane *readers;
    struct lane *writers;
    struct lane *scrubbers;
    struct volume_api volumes;
};

/* For benchmarks, which stand in for distant storage this way. */
static void delay_read(const struct api *api)
{
    pd_autobuffer pd_buffer text = {0};
    if (!api->settings.read_delay_file ||
        pd_file_read(AT_FDCWD, api->settings.read_delay_file, PD_KIB, &text, NULL) < 0)
        return;
    char *duration = (char *)pd_buffer_text(&text);
    duration[strcspn(duration, "\r\n")] = '\0';
    int64_t delay_ms;
    if (pd_parse_duration(duration, &delay_ms, NULL) == 0)
        pd_sleep_ms(PD_MIN(delay_ms, LANE_PATIENCE_MS));
}

static int open_to_read(const struct api *api, const SnapshotAccess *shown, const char *host,
                        struct snapshot *snapshot, pd_arena *arena, pd_error *err)
{
    struct snapshot_key key;
    if (access_check(api->grants, shown, host, false, pd_wall_ms(), &key, arena, err) < 0)
        return -1;
    delay_read(api);
    return snapshot_open(snapshot, api->store, key, err);
}

static int describe_snapshot(pd_rpc_context *context,
                             const Paddock__Internal__V1__DescribeSnapshotRequest *request,
                             Paddock__Internal__V1__DescribeSnapshotResponse *response,
                             pd_error *err)
{
    autosnapshot snapshot = {0};
    if (open_to_read(context->user, request->snapshot, access_holder(&context->peer), &snapshot,
                     context->arena, err) < 0)
        return -1;
    response->description = snapshot_describe(&snapshot, context->arena, err);
    return response->description ? 0 : -1;
}

static int send_extents(void *user, Extent **extents, size_t count, pd_error *err)
{
    Paddock__Internal__V1__ReadSnapshotResponse response =
        PADDOCK__INTERNAL__V1__READ_SNAPSHOT_RESPONSE__INIT;
    response.extents = extents;
    response.n_extents = count;
    return pd_blocking_send(user, &response.base, err);
}

static int read_snapshot(struct lane_call *call, const void *first, pd_error *err)
{
    const Paddock__Internal__V1__ReadSnapshotRequest *request = first;
    autosnapshot snapshot = {0};
    if (open_to_read(call->user, request->snapshot, access_holder(&call->peer), &snapshot,
                     &call->arena, err) < 0)
        return -1;
    return snapshot_read(&snapshot, request->ranges, request->n_ranges, send_extents,
                         call->blocking, err);
}

static writer *begin_write(struct lane_call *call, const WriteRequest *request, pd_error *err)
{
    if (request->step_case != PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_BEGIN) {
        pd_error_set(err, PD_INVALID_ARGUMENT, "", "the first message must be `begin`");
        return NULL;
    }
    const Paddock__Internal__V1__WriteSnapshotRequest__Begin *begin = request->begin;
    const struct api *api = call->user;
    pd_grant_cache *grants = api->grants;
    const char *host = access_holder(&call->peer);
    int64_t now_ms = pd_wall_ms();
    struct snapshot_key key;
    struct snapshot_key parent;
    if (access_check(grants, begin->snapshot, host, true, now_ms, &key, &call->arena, err) < 0 ||
        (begin->parent &&
         access_check(grants, begin->parent, host, false, now_ms, &parent, &call->arena, err) < 0))
        return NULL;
    writer *writing =
        writer_begin(api->store, key, begin->parent ? &parent : NULL, begin->description, err);
    if (writing && access_waives_quota(grants, begin->snapshot, now_ms))
        writer_waive_quota(writing);
    return writing;
}

static int take_extents_until_commit(struct lane_call *call, writer *writing, pd_error *err)
{
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        WriteRequest *request;
        int received =
            pd_blocking_receive(call->blocking, call->method->request, &arena, &request, err);
        if (received < 0)
            return -1;
        if (received > 0 &&
            request->step_case == PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_COMMIT)
            return 0;
        if (received == 0 ||
            request->step_case != PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_EXTENTS)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "`begin` must be followed by any `extents` and then `commit`");
        if (writer_add(writing, request->extents->extents, request->extents->n_extents, err) < 0)
            return -1;
    }
}

static int write_snapshot(struct lane_call *call, const void *first, pd_error *err)
{
    Paddock__Internal__V1__WriteSnapshotResponse response =
        PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_RESPONSE__INIT;
    pd_auto(writer) writer *writing = begin_write(call, first, err);
    if (!writing)
        return -1;
    if (pd_text_equal(access_holder(&call->peer), PD_GRANT_HOLDER_BUILDER))
        writer_favour_size(writing);
    if (!writer_is_redundant(writing) && (take_extents_until_commit(call, writing, err) < 0 ||
                                          writer_commit(writing, &response.stored_bytes, err) < 0))
        return -1;
    return pd_blocking_send(call->blocking, &response.base, err);
}

static int drop_snapshots(pd_rpc_context *context,
                          const Paddock__Internal__V1__DropSnapshotsRequest *request,
                          Paddock__Internal__V1__DropSnapshotsResponse *response, pd_error *err)
{
    (void)response;
    const struct api *api = context->user;
    if (request->n_snapshot_ids > MAX_DROPS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "drop at most %d snapshots at once", MAX_DROPS);
    if (check_id(request->tenant_id, "tenant_id", err) < 0)
        return -1;
    for (size_t i = 0; i < request->n_snapshot_ids; i++)
        if (check_id(request->snapshot_ids[i], "a snapshot's id", err) < 0)
            return -1;
    return snapshots_drop(api->store->db, request->tenant_id, request->snapshot_ids,
                          request->n_snapshot_ids, err);
}

static int collect_chunks(pd_rpc_context *context,
                          const Paddock__Internal__V1__CollectChunksRequest *request,
                          Paddock__Internal__V1__CollectChunksResponse *response, pd_error *err)
{
    const struct api *api = context->user;
    struct collection collection = {
        .tenant = request->tenant_id[0] ? request->tenant_id : NULL,
        .erase = request->erase,
        .base_lifetime_ms = api->settings.base_lifetime_ms,
        .deadline_ms = PD_MIN(context->deadline_ms, pd_monotonic_ms() + MAX_COLLECTION_WAIT_MS),
    };
    if (collect(api->store, &collection, err) < 0)
        return -1;
    response->freed_bytes = collection.freed_bytes;
    response->kept_bytes = collection.kept_bytes;
    return 0;
}

static int send_report(void *user, const scrub_report *report, pd_error *err)
{
    return pd_blocking_send(user, &report->base, err);
}

static int scrub_chunks(struct lane_call *call, const void *first, pd_error *err)
{
    const Paddock__Internal__V1__ScrubChunksRequest *request = first;
    const struct api *api = call->user;
    return scrub(api->store, request->tenant_id[0] ? request->tenant_id : NULL, send_report,
                 call->blocking, err);
}

static void accept_read(pd_rpc_context *context, pd_stream *stream)
{
    lane_accept(((struct api *)context->user)->readers, context, stream, read_snapshot);
}

static void accept_write(pd_rpc_context *context, pd_stream *stream)
{
    lane_accept(((struct api *)context->user)->writers, context, stream, write_snapshot);
}

static void accept_scrub(pd_rpc_context *context, pd_stream *stream)
{
    lane_accept(((struct api *)context->user)->scrubbers, context, stream, scrub_chunks);
}

struct api *api_new(pd_loop *loop, pd_rpc_server *server, struct store *store,
                    const struct api_settings *settings)
{
    static const pd_store_service_handlers handlers = {
        .write_snapshot = accept_write,
        .describe_snapshot = describe_snapshot,
        .read_snapshot = accept_read,
        .drop_snapshots = drop_snapshots,
        .collect_chunks = collect_chunks,
        .scrub_chunks = accept_scrub,
    };
    struct api *api = pd_new(struct api);
    *api = (struct api){
        .store = store,
        .settings = *settings,
        .grants = pd_grant_cache_new(settings->grant_key, MAX_REMEMBERED_GRANTS),
        .readers = lane_new(loop, store, READERS, 0),
        .writers = lane_new(loop, store, WRITERS, 0),
        .scrubbers = lane_new(loop, store, SCRUBBERS, 0),
    };
    pd_serve_store_service(server, &handlers, api);
    api->volumes =
        (struct volume_api){store, api->grants, lane_new(loop, store, DOWNLOADS, TENANT_DOWNLOADS),
                            lane_new(loop, store, UPLOADS, TENANT_UPLOADS)};
    serve_accounts(server, store);
    serve_volumes(server, &api->volumes);
    serve_volume_files(server, &api->volumes);
    serve_volume_store(server, &api->volumes);
    return api;
}

void api_free(struct api *api)
{
    if (!api)
        return;
    lane_free(api->readers);
    lane_free(api->writers);
    lane_free(api->scrubbers);
    lane_free(api->volumes.downloads);
    lane_free(api->volumes.uploads);
    pd_grant_cache_free(api->grants);
    free(api);
}
