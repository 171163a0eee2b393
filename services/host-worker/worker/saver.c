#include "services/host-worker/worker/saver.h"

#include <stdlib.h>

#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/reason.h"
#include "services/host-worker/worker/guest/agent.h"
#include "services/host-worker/worker/guest/volumes.h"
#include "services/host-worker/worker/snapshots/upload.h"

#define FLUSH_TIMEOUT_MS 120000
#define OPTIONAL_FLUSH_TIMEOUT_MS 10000
/* New calls wait meanwhile, so a connection that stays open must not hold a move up for long. */
#define MOVE_GRACE_MS 5000

typedef Paddock__Internal__V1__TakeSnapshotRequest take_request;

struct saver {
    worker *host;
    pd_monitor monitor;
    pd_map busy; /* the ids of the sandboxes and bases that are being saved */
};

typedef struct turn {
    saver *saver;
    const char *id;
} turn;

static turn take_turn(saver *self, const char *id)
{
    PD_LOCK(&self->monitor);
    while (pd_map_get(&self->busy, id))
        pd_monitor_wait(&self->monitor);
    pd_map_put(&self->busy, id, self);
    return (turn){self, id};
}

static void end_turn(turn *taken)
{
    PD_LOCK(&taken->saver->monitor);
    pd_map_remove(&taken->saver->busy, taken->id);
    pd_monitor_notify(&taken->saver->monitor);
}
#define autoturn pd_cleanup(end_turn) __attribute__((unused))

saver *saver_new(worker *host)
{
    saver *self = pd_new(saver);
    self->host = host;
    pd_monitor_init(&self->monitor);
    return self;
}

void saver_free(saver *self)
{
    pd_monitor_done(&self->monitor);
    free(self);
}

static int let_run(sandbox *borrowed, pd_error *err)
{
    guest *target = sandbox_guest(borrowed);
    if (!sandbox_facts(borrowed)->held)
        return 0;
    guest_set_moving(target, false);
    if (vm_continue(guest_vm(target), err) < 0 || guest_connect(target, err) < 0)
        return -1;
    volumes_proceed(target);
    agent_set_clock(target);
    return sandbox_set_held(borrowed, false, err);
}

/* A snapshot of the disk alone, of a guest that runs on, takes nothing from its volumes. */
static int hold_volumes(sandbox *borrowed, const take_request *request, pd_error *err)
{
    if (sandbox_facts(borrowed)->n_volume_mounts == 0 || (request->disk_only && !request->hold))
        return 0;
    return volumes_hold(sandbox_guest(borrowed), request->hold, !request->disk_only, err);
}

static int hold(sandbox *borrowed, bool moves, pd_error *err)
{
    if (sandbox_set_held(borrowed, true, err) < 0)
        return -1;
    guest_set_moving(sandbox_guest(borrowed), moves);
    if (moves)
        sandbox_await_calls(borrowed, MOVE_GRACE_MS);
    return 0;
}

static int capture(sandbox *borrowed, const take_request *request, int64_t *stall_us, pd_error *err)
{
    guest *target = sandbox_guest(borrowed);
    if (let_run(borrowed, err) < 0 || (request->hold && hold(borrowed, request->moves, err) < 0) ||
        (request->disk_only && agent_flush(target, FLUSH_TIMEOUT_MS, err) < 0))
        return -1;
    /* A pause with memory may later be resumed from its disk alone. */
    if (request->hold && !request->disk_only)
        agent_flush(target, OPTIONAL_FLUSH_TIMEOUT_MS, NULL);
    if (hold_volumes(borrowed, request, err) < 0)
        return -1;
    /* A stopped guest would be taken for a silent one. */
    bool disconnects = request->hold || vm_capture_cuts_stream(guest_vm(target));
    if (disconnects)
        guest_disconnect(target);
    sandbox_set_changed(borrowed, request->disk_only);
    int result = vm_capture(guest_vm(target), request->snapshot_id,
                            &(capture_options){request->disk_only, request->hold}, stall_us, err);
    if (!request->hold)
        volumes_proceed(target);
    if (!request->hold && (!disconnects || guest_connect(target, NULL) == 0))
        agent_set_clock(target);
    return result;
}

static snapshot_description *description_of(const sandbox_record *facts, pd_arena *arena)
{
    snapshot_description *description =
        pd_message_new(arena, &paddock__internal__v1__snapshot_description__descriptor);
    description->platform = facts->platform;
    description->shape = facts->shape;
    description->template_ = facts->template_;
    return description;
}

/* The working set is what a VM of its own touches while it is warmed. */
static int upload_base(worker *host, base *origin, snapshot_description *description,
                       pd_arena *arena, pd_error *err)
{
    pd_autobuffer pd_buffer touched = {0};
    guest *probe = base_restore(origin, err);
    bool probed = probe && agent_warm(probe, description->template_, false, err) == 0 &&
                  vm_touched_memory(guest_vm(probe), &touched, err) == 0;
    guest_destroy(probe);
    if (!probed)
        return -1;
    description->working_set = memory_ranges(&touched, arena, &description->n_working_set);
    uint64_t bytes;
    upload job = {{base_id(origin), true}, .description = description};
    if (upload_snapshot(host->remote, host->rt, &job, arena, &bytes, err) < 0)
        return pd_wrap(err, "cannot store its template");
    pd_log_info("stored the base %s, adding %ju MiB", base_id(origin), (uintmax_t)(bytes / PD_MIB));
    return 0;
}

/* Describes the snapshot that a sandbox started from, storing it first if it is a base that the
 * store lacks. `*origin` stays NULL for a base that this host no longer has either. */
static int describe_origin(saver *self, const sandbox_record *facts, pd_arena *arena,
                           snapshot_description **origin, pd_error *err)
{
    worker *host = self->host;
    store_ref ref = {facts->origin_id, facts->origin_is_base};
    if (!ref.is_base)
        return store_describe(host->remote, ref, arena, origin, err);

    autoturn turn mine = take_turn(self, ref.id);
    if (store_describe(host->remote, ref, arena, origin, err) == 0)
        return 0;
    if (!pd_error_is(err, PD_REASON_SNAPSHOT_NOT_FOUND))
        return -1;
    pd_auto(base) base *local = bases_find(host->bases, ref.id);
    *origin = local ? description_of(facts, arena) : NULL;
    return local ? upload_base(host, local, *origin, arena, err) : 0;
}

/* As a change from the sandbox's last snapshot, or if that is gone, from its first. */
static int upload_capture(saver *self, const take_request *request, const sandbox_record *facts,
                          uint64_t *stored_bytes, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    snapshot_description *origin = NULL;
    if (describe_origin(self, facts, &arena, &origin, err) < 0)
        return -1;
    upload job = {{request->snapshot_id},
                  .disk_only = request->disk_only,
                  .description = description_of(facts, &arena)};
    if (origin && !request->disk_only &&
        store_part_size(origin, PART_MEMORY) == facts->shape->memory_mib * PD_MIB) {
        job.description->working_set = origin->working_set;
        job.description->n_working_set = origin->n_working_set;
    }

    worker *host = self->host;
    if (*facts->head_id) {
        job.parent = (store_ref){facts->head_id};
        if (upload_snapshot(host->remote, host->rt, &job, &arena, stored_bytes, err) == 0)
            return 0;
        if (!pd_error_is(err, PD_REASON_PARENT_NOT_FOUND))
            return -1;
    }
    job.parent = (store_ref){origin ? facts->origin_id : NULL, facts->origin_is_base};
    return upload_snapshot(host->remote, host->rt, &job, &arena, stored_bytes, err);
}

/* Takes `copy`, which is NULL unless the snapshot is stored. */
static void conclude(worker *host, const take_request *request, cached *copy)
{
    pd_auto(sandbox) sandbox *borrowed =
        sandboxes_borrow(host->table, request->sandbox_id, request->generation, NULL);
    pd_error err;
    if (borrowed && !copy) {
        sandbox_set_changed(borrowed, true);
        if (let_run(borrowed, &err) < 0)
            pd_log_warn("cannot let the sandbox %s run on: %s", request->sandbox_id, err.message);
    } else if (borrowed && !request->disk_only) {
        sandbox_set_head(borrowed, copy);
    } else {
        cached_release(copy);
    }
}

int saver_take(saver *self, const take_request *request,
               Paddock__Internal__V1__TakeSnapshotResponse *response, pd_arena *lasting,
               pd_error *err)
{
    worker *host = self->host;
    autoturn turn mine = take_turn(self, request->sandbox_id);
    sandbox *borrowed =
        sandboxes_borrow(host->table, request->sandbox_id, request->generation, err);
    if (!borrowed)
        return -1;
    pd_autoarena pd_arena arena = {0};
    const sandbox_record *facts = pd_message_copy(&arena, &sandbox_facts(borrowed)->base);
    int64_t stall_us = 0;
    cached *copy = capture(borrowed, request, &stall_us, err) == 0
                       ? cache_add(host->copies, request->snapshot_id)
                       : NULL;
    sandbox_give_back(borrowed);

    if (copy && upload_capture(self, request, facts, &response->stored_bytes, err) < 0)
        cached_discard(pd_take(copy));
    response->stall_microseconds = (uint64_t)stall_us;
    if (facts->platform)
        response->platform = pd_message_copy(lasting, &facts->platform->base);
    int result = copy ? 0 : -1;
    conclude(host, request, copy);
    return result;
}

int saver_release(saver *self, const char *sandbox_id, uint32_t generation, pd_error *err)
{
    autoturn turn mine = take_turn(self, sandbox_id);
    pd_auto(sandbox) sandbox *borrowed =
        sandboxes_borrow(self->host->table, sandbox_id, generation, err);
    return borrowed ? let_run(borrowed, err) : -1;
}
