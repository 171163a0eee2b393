#include "services/scheduler/api/mounting.h"

#include "common/message/message.h"
#include "paddock/internal/v1/volume.rpc.h"
#include "services/scheduler/fleet/workers.h"

typedef Paddock__Internal__V1__ResolveVolumesResponse found_volumes;

/* It waits, since the connection to a store that has just restarted takes a moment. */
static const pd_rpc_options store_call = {.timeout_ms = 5000, .wait_for_ready = true};

static found_volumes *find_volumes(const struct call *call, volume_mount *const *given,
                                   size_t count, pd_error *err)
{
    Paddock__Internal__V1__ResolveVolumesRequest request =
        PADDOCK__INTERNAL__V1__RESOLVE_VOLUMES_REQUEST__INIT;
    request.tenant_id = (char *)call->caller.tenant_id;
    request.volumes = pd_arena_array(call->arena, count, sizeof *request.volumes);
    for (; request.n_volumes < count; request.n_volumes++)
        request.volumes[request.n_volumes] = given[request.n_volumes]->volume;

    scoped_seat struct seat seat = {0};
    found_volumes *found;
    if (workers_take_seat(call->scheduler->workers, call->caller.tenant_id, &seat, err) < 0)
        return NULL;
    if (pd_call_resolve_volumes(call->scheduler->snapshot_store, &store_call, &request, call->arena,
                                &found, err) < 0) {
        if (err->code == PD_UNAVAILABLE || err->code == PD_DEADLINE_EXCEEDED)
            pd_error_set(err, PD_UNAVAILABLE, "",
                         "the store, which keeps the volumes, does not answer; try again");
        return NULL;
    }
    if (found->n_volumes == count)
        return found;
    pd_error_set(err, PD_INTERNAL, "", "the store found %zu of %zu volumes", found->n_volumes,
                 count);
    return NULL;
}

void mounting_prepare(struct mounting *mounting, const struct call *call,
                      volume_mount *const *given, size_t count)
{
    *mounting = (struct mounting){0};
    if (count == 0 || mounts_check(given, count, &mounting->refusal) < 0)
        return;
    const found_volumes *found = find_volumes(call, given, count, &mounting->refusal);
    if (!found)
        return;
    mounting->mounts = pd_arena_array(call->arena, count, sizeof *mounting->mounts);
    for (size_t i = 0; i < count; i++) {
        volume_mount *mount = mounting->mounts[mounting->count++] =
            pd_message_new(call->arena, &paddock__v1__volume_mount__descriptor);
        mount->volume = found->volumes[i]->name;
        mount->volume_id = found->volumes[i]->id;
        mount->path = given[i]->path;
        mount->read_only = given[i]->read_only;
    }
}

int mounting_adopt(const struct mounting *mounting, sandbox_makeup *makeup, pd_error *err)
{
    if (mounting->refusal.code != PD_OK)
        return pd_fail_with(err, &mounting->refusal);
    makeup->volume_mounts = mounting->mounts;
    makeup->n_volume_mounts = mounting->count;
    return 0;
}
