#include "services/host-worker/worker/snapshots/upload.h"

#include <errno.h>
#include <unistd.h>

#include "common/message/message.h"
#include "services/host-worker/worker/snapshots/prefetch.h"

#define DESCRIPTION_FORMAT 1
#define BATCH_BYTES PD_MIB
#define BATCH_EXTENTS 1024
#define READ_AHEAD_RUNS 256

typedef Paddock__Internal__V1__WriteSnapshotRequest write_request;

/* What is to be sent of one part. */
struct plan {
    uint64_t size; /* 0 if there is no such part */
    pd_buffer extents;
    bool whole; /* the gaps are zeros, not the parent's */
};

struct plans {
    struct plan of[PART_COUNT];
};

static void plans_done(struct plans *plans)
{
    for (file_part part = 0; part < PART_COUNT; part++)
        pd_buffer_done(&plans->of[part].extents);
}

static int plan_part(pager_client *pager, const upload *job, file_part part, struct plan *plan,
                     pd_error *err)
{
    file_id file = snapshot_file(job->snapshot.id, part);
    pager_usage usage;
    if (pager_read_usage(pager, file.text, &usage, err) < 0)
        return -1;
    plan->size = usage.size;
    pd_error cause = {PD_NOT_FOUND};
    if (job->parent.id && pager_changes(pager, file.text, snapshot_file(job->parent.id, part).text,
                                        &plan->extents, &cause) == 0)
        return 0;
    if (cause.code != PD_NOT_FOUND && cause.code != PD_FAILED_PRECONDITION)
        return pd_fail_with(err, &cause);
    plan->whole = true;
    pd_buffer_truncate(&plan->extents, 0);
    return pager_changes(pager, file.text, NULL, &plan->extents, err);
}

Paddock__Internal__V1__Range **memory_ranges(pd_buffer *extents, pd_arena *arena, size_t *count)
{
    extents_coarsen(extents, STORE_MAX_RANGES);
    *count = extents_count(extents);
    Paddock__Internal__V1__Range **ranges = pd_arena_array(arena, *count, sizeof *ranges);
    for (size_t i = 0; i < *count; i++)
        ranges[i] = store_range_new(arena, PART_MEMORY, extents_of(extents)[i].offset,
                                    extents_of(extents)[i].length);
    return ranges;
}

static void describe(const upload *job, const struct plans *plans, pd_arena *arena)
{
    snapshot_description *description = job->description;
    description->format = DESCRIPTION_FORMAT;
    description->parts = pd_arena_array(arena, PART_COUNT, sizeof *description->parts);
    description->n_parts = 0;
    for (file_part part = 0; part < PART_COUNT; part++) {
        if (plans->of[part].size == 0)
            continue;
        Paddock__Internal__V1__SnapshotDescription__PartSize *entry = pd_message_new(
            arena, &paddock__internal__v1__snapshot_description__part_size__descriptor);
        entry->part = store_part_of(part);
        entry->size = plans->of[part].size;
        description->parts[description->n_parts++] = entry;
    }

    const pd_buffer *changed = &plans->of[PART_MEMORY].extents;
    pd_autobuffer pd_buffer recent = {0};
    pd_buffer_append(&recent, changed->data, changed->length);
    prefetch_choose_recent(&recent, plans->of[PART_MEMORY].size);
    description->recent_set = memory_ranges(&recent, arena, &description->n_recent_set);
}

struct sender {
    pd_blocking *call;
    Paddock__Internal__V1__Extent *extents[BATCH_EXTENTS];
    size_t count, bytes;
    pd_arena arena;
};

static void sender_done(struct sender *sender)
{
    if (sender->call)
        pd_blocking_free(sender->call);
    pd_arena_done(&sender->arena);
}

static int flush(struct sender *sender, pd_error *err)
{
    Paddock__Internal__V1__WriteSnapshotRequest__Extents step =
        PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__EXTENTS__INIT;
    step.extents = sender->extents;
    step.n_extents = sender->count;
    write_request request = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__INIT;
    request.step_case = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_EXTENTS;
    request.extents = &step;
    int result = sender->count ? pd_blocking_send(sender->call, &request.base, err) : 0;
    pd_arena_done(&sender->arena);
    sender->count = sender->bytes = 0;
    return result;
}

/* Adds one extent of at most BATCH_BYTES from `fd`, or one of zeros if `fd` is -1. */
static int add(struct sender *sender, file_part part, int fd, pager_extent range, pd_error *err)
{
    if (range.length == 0)
        return 0;
    Paddock__Internal__V1__Extent *extent =
        pd_message_new(&sender->arena, &paddock__internal__v1__extent__descriptor);
    extent->range = store_range_new(&sender->arena, part, range.offset, range.length);
    if (fd >= 0) {
        extent->data =
            (ProtobufCBinaryData){range.length, pd_arena_reserve(&sender->arena, range.length)};
        ssize_t count = pread(fd, extent->data.data, range.length, (off_t)range.offset);
        if (count != (ssize_t)range.length)
            return pd_fail_errno(err, count < 0 ? errno : EIO,
                                 "cannot read the snapshot on its host");
        sender->bytes += range.length;
    }
    sender->extents[sender->count++] = extent;
    return sender->count == BATCH_EXTENTS || sender->bytes >= BATCH_BYTES ? flush(sender, err) : 0;
}

/* Scattered pages then cost no round trip to the pager each. */
static void read_ahead(int fd, const pd_buffer *runs, size_t first)
{
    for (size_t i = first; i < PD_MIN(first + READ_AHEAD_RUNS, extents_count(runs)); i++) {
        pager_extent run = extents_of(runs)[i];
        posix_fadvise(fd, (off_t)run.offset, (off_t)PD_MIN(run.length, 64 * PD_KIB),
                      POSIX_FADV_WILLNEED);
    }
}

static int send_part(struct sender *sender, file_part part, int fd, const struct plan *plan,
                     pd_error *err)
{
    /* The kernel's own reading ahead would fetch, or at least read, what lies between the changes.
     */
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    uint64_t at = 0;
    for (size_t i = 0; i < extents_count(&plan->extents); i++) {
        if (i % READ_AHEAD_RUNS == 0)
            read_ahead(fd, &plan->extents, i);
        pager_extent run = extents_of(&plan->extents)[i];
        if (plan->whole && add(sender, part, -1, (pager_extent){at, run.offset - at}, err) < 0)
            return -1;
        uint64_t end = run.offset + run.length;
        for (at = run.offset; at < end; at += PD_MIN(end - at, BATCH_BYTES))
            if (add(sender, part, fd, (pager_extent){at, PD_MIN(end - at, BATCH_BYTES)}, err) < 0)
                return -1;
    }
    return plan->whole ? add(sender, part, -1, (pager_extent){at, plan->size - at}, err) : 0;
}

static int commit(struct sender *sender, uint64_t *stored_bytes, pd_error *err)
{
    Paddock__Internal__V1__WriteSnapshotRequest__Commit step =
        PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__COMMIT__INIT;
    write_request request = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__INIT;
    request.step_case = PADDOCK__INTERNAL__V1__WRITE_SNAPSHOT_REQUEST__STEP_COMMIT;
    request.commit = &step;
    if (flush(sender, err) < 0 || pd_blocking_send(sender->call, &request.base, err) < 0 ||
        pd_blocking_send(sender->call, NULL, err) < 0)
        return -1;
    Paddock__Internal__V1__WriteSnapshotResponse *response;
    int result = pd_blocking_receive(sender->call,
                                     &paddock__internal__v1__write_snapshot_response__descriptor,
                                     &sender->arena, &response, err);
    if (result == 0)
        return pd_fail(err, PD_INTERNAL, "the store did not confirm the snapshot");
    if (result > 0)
        *stored_bytes = response->stored_bytes;
    return result < 0 ? -1 : 0;
}

int upload_snapshot(store *remote, runtime *rt, const upload *job, pd_arena *arena,
                    uint64_t *stored_bytes, pd_error *err)
{
    pd_cleanup(plans_done) struct plans plans = {0};
    for (file_part part = 0; part < PART_COUNT; part++)
        if ((part == PART_DISK || !job->disk_only) &&
            plan_part(runtime_pager(rt), job, part, &plans.of[part], err) < 0)
            return -1;
    describe(job, &plans, arena);

    pd_cleanup(sender_done) struct sender sender = {
        store_begin_write(remote, job->snapshot, job->parent, job->description, err)};
    if (!sender.call)
        return -1;
    for (size_t i = 0; i < job->description->n_parts; i++) {
        file_part part = store_part_to_file(job->description->parts[i]->part);
        pd_autoclose int fd = -1;
        if (runtime_open_part(rt, job->snapshot.id, part, &fd, err) < 0 ||
            send_part(&sender, part, fd, &plans.of[part], err) < 0)
            return -1;
    }
    return commit(&sender, stored_bytes, err);
}
