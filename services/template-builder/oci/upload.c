#include "services/template-builder/oci/upload.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/message/message.h"
#include "common/stream/blocking.h"
#include "paddock/internal/v1/store.rpc.h"

enum { FORMAT = 1, PAGE_SIZE = 4096, MAX_EXTENT = PD_MIB, PATIENCE_MS = 5 * 60 * 1000 };

typedef Paddock__Internal__V1__WriteSnapshotRequest write_request;
#define NEW(arena, type) pd_message_new(arena, &paddock__internal__v1__##type##__descriptor)

static Paddock__Internal__V1__TemplateRecord *defaults_of(const image_info *info, pd_arena *arena)
{
    Paddock__Internal__V1__TemplateRecord *record = NEW(arena, template_record);
    record->format = FORMAT;
    record->digest = (char *)info->key;
    record->user = (char *)info->user;
    record->workdir = (char *)info->workdir;
    for (char **item = info->env; *item; item++) {
        size_t length = strcspn(*item, "=");
        pd_message_put(&record->base, "env", pd_arena_copy(arena, *item, length),
                       *item + length + 1, arena);
    }
    return record;
}

static Paddock__Internal__V1__SnapshotDescription *
describe(uint64_t size, const image_info *info, const char *architecture, pd_arena *arena)
{
    Paddock__Internal__V1__SnapshotDescription *description = NEW(arena, snapshot_description);
    description->format = FORMAT;
    description->n_parts = 1;
    description->parts = pd_arena_array(arena, 1, sizeof *description->parts);
    description->parts[0] = NEW(arena, snapshot_description__part_size);
    description->parts[0]->part = PADDOCK__INTERNAL__V1__PART__PART_DISK;
    description->parts[0]->size = size;
    description->platform = NEW(arena, platform);
    description->platform->architecture = (char *)architecture;
    description->shape = pd_message_new(arena, &paddock__v1__shape__descriptor);
    description->shape->disk_mib = (uint32_t)(size / PD_MIB);
    description->template_ = defaults_of(info, arena);
    return description;
}

static int begin(pd_blocking *call, const image_destination *to,
                 Paddock__Internal__V1__SnapshotDescription *description, pd_arena *arena,
                 pd_error *err)
{
    write_request *request = NEW(arena, write_snapshot_request);
    request->step_case = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_BEGIN;
    request->begin = NEW(arena, write_snapshot_request__begin);
    request->begin->snapshot = NEW(arena, snapshot_access);
    request->begin->snapshot->snapshot_id = (char *)to->snapshot_id;
    request->begin->snapshot->grant = (char *)to->grant;
    request->begin->description = description;
    return pd_blocking_send(call, &request->base, err);
}

static int send_extent(pd_blocking *call, file_span part, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__Extent *extent = NEW(&arena, extent);
    extent->range = NEW(&arena, range);
    extent->range->part = PADDOCK__INTERNAL__V1__PART__PART_DISK;
    extent->range->offset = part.offset;
    extent->range->length = part.length;
    extent->data = (ProtobufCBinaryData){part.length, pd_arena_alloc(&arena, part.length)};
    while (part.length)
        if (file_span_read(&part, extent->data.data + extent->data.len - part.length, part.length,
                           err) < 0)
            return -1;
    write_request *request = NEW(&arena, write_snapshot_request);
    request->step_case = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_EXTENTS;
    request->extents = NEW(&arena, write_snapshot_request__extents);
    request->extents->n_extents = 1;
    request->extents->extents = &extent;
    return pd_blocking_send(call, &request->base, err);
}

/* What is not sent is zeros. */
static int send_data(pd_blocking *call, file_span file, const image_request *request, pd_error *err)
{
    for (uint64_t at = 0; at < file.length;) {
        if (request->still_wanted && !request->still_wanted(request->user))
            return pd_fail(err, PD_CANCELLED, "it is no longer wanted");
        off_t data = lseek(file.fd, (off_t)at, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        off_t hole = data < 0 ? -1 : lseek(file.fd, data, SEEK_HOLE);
        if (hole < 0)
            return pd_fail_errno(err, errno, "cannot seek in a scratch file");
        uint64_t start = (uint64_t)data / PAGE_SIZE * PAGE_SIZE;
        at = PD_MIN(((uint64_t)hole + PAGE_SIZE - 1) / PAGE_SIZE * PAGE_SIZE, file.length);
        for (; start < at; start += MAX_EXTENT)
            if (send_extent(call, (file_span){file.fd, start, PD_MIN(at - start, MAX_EXTENT)},
                            err) < 0)
                return -1;
    }
    return 0;
}

static int commit(pd_blocking *call, uint64_t *stored_bytes, pd_arena *arena, pd_error *err)
{
    write_request *request = NEW(arena, write_snapshot_request);
    request->step_case = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_COMMIT;
    request->commit = NEW(arena, write_snapshot_request__commit);
    if (pd_blocking_send(call, &request->base, err) < 0 || pd_blocking_send(call, NULL, err) < 0)
        return -1;
    Paddock__Internal__V1__WriteSnapshotResponse *response;
    int result = pd_blocking_receive(
        call, &paddock__internal__v1__write_snapshot_response__descriptor, arena, &response, err);
    if (result <= 0)
        return result < 0 ? -1 : pd_fail(err, PD_INTERNAL, "the store did not confirm it");
    *stored_bytes = response->stored_bytes;
    return 0;
}

static pd_stream *open_call(void *store)
{
    return pd_rpc_open(store, &pd_method_write_snapshot, &(pd_rpc_options){.wait_for_ready = true});
}

int upload_disk(file_span file, const image_info *info, const image_request *request,
                const image_destination *to, uint64_t *stored_bytes, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const pd_blocking_options options = {to->loop, PATIENCE_MS, to->interrupted};
    pd_auto(pd_blocking) pd_blocking *call = pd_blocking_open(&options, open_call, to->store);
    if (begin(call, to, describe(file.length, info, request->architecture, &arena), &arena, err) <
            0 ||
        send_data(call, file, request, err) < 0)
        return -1;
    return commit(call, stored_bytes, &arena, err);
}
