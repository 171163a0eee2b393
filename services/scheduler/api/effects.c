#include "services/scheduler/api/effects.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/spending.rpc.h"
#include "services/scheduler/api/operate.h"
#include "services/scheduler/fleet/refresh.h"
#include "services/scheduler/fleet/workers.h"

struct inquest {
    const struct call *call;
    const Paddock__V1__Point *point;
    struct sandbox sandbox;
    struct snapshot snapshot;
};

static int find_point(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct inquest *inquest = user;
    const struct call *call = inquest->call;
    const char *id = pd_message_string(call->request, "sandbox_id");
    if (sandboxes_peek(transaction, id, &inquest->sandbox, call->arena, err) < 0 ||
        call_check_sandbox(call, &inquest->sandbox, DELETED_TOO, err) < 0)
        return -1;
    return operate_lock_point(transaction, call, &inquest->sandbox, inquest->point,
                              &inquest->snapshot, err);
}

static void add_volumes(Paddock__V1__Effects *effects, const sandbox_makeup *makeup,
                        pd_arena *arena)
{
    effects->writable_volumes = pd_arena_array(arena, makeup->n_volume_mounts, sizeof(char *));
    for (size_t i = 0; i < makeup->n_volume_mounts; i++)
        if (!makeup->volume_mounts[i]->read_only)
            effects->writable_volumes[effects->n_writable_volumes++] =
                makeup->volume_mounts[i]->volume;
}

static Paddock__V1__Effects *gather(const struct call *call, const Paddock__V1__Point *point,
                                    pd_error *err)
{
    struct scheduler *scheduler = call->scheduler;
    struct inquest inquest = {call, point};
    scoped_seat struct seat seat = {0};
    if (pd_db_transact(scheduler->db, find_point, &inquest, err) < 0 ||
        workers_take_seat(scheduler->workers, call->caller.tenant_id, &seat, err) < 0)
        return NULL;
    Paddock__Internal__V1__SummarizeEffectsRequest request =
        PADDOCK__INTERNAL__V1__SUMMARIZE_EFFECTS_REQUEST__INIT;
    request.tenant_id = (char *)inquest.sandbox.tenant_id;
    request.sandbox_id = (char *)inquest.sandbox.id;
    request.since_time = pd_timestamp_new(call->arena, inquest.snapshot.create_time);
    Paddock__Internal__V1__SummarizeEffectsResponse *response;
    if (scheduler_ask(scheduler, scheduler->governor, &pd_method_summarize_effects, &request.base,
                      call->arena, &response, err) < 0)
        return NULL;
    if (!response->effects) {
        pd_error_set(err, PD_INTERNAL, "", "the governor's answer is empty");
        return NULL;
    }
    add_volumes(response->effects, inquest.sandbox.makeup, call->arena);
    return response->effects;
}

static int flush_log(const struct call *call, const char *host_id, pd_error *err)
{
    struct scheduler *scheduler = call->scheduler;
    struct host host;
    scoped_seat struct seat seat = {0};
    if (hosts_get(scheduler->db, host_id, &host, call->arena, err) < 0 ||
        workers_take_seat(scheduler->workers, call->caller.tenant_id, &seat, err) < 0)
        return -1;
    if (!host_is_ready(&host, pd_wall_us()))
        return pd_fail(err, PD_UNAVAILABLE, "it sends no heartbeats");
    const struct concern concern = {
        call->caller.tenant_id, pd_message_string(call->request, "sandbox_id"), .flush_log = true};
    return refresh_host(scheduler, &host, &concern, err);
}

Paddock__V1__Effects *effects_after_rollback(const struct call *call, const char *snapshot_id,
                                             const char *former_host_id)
{
    pd_error err;
    bool flushed = !*former_host_id || flush_log(call, former_host_id, &err) == 0;
    if (!flushed)
        pd_log_warn("host %s has not confirmed a sandbox's log: %s", former_host_id, err.message);
    Paddock__V1__Point point = PADDOCK__V1__POINT__INIT;
    point.by_case = PADDOCK__V1__POINT__BY_SNAPSHOT;
    point.snapshot = (char *)snapshot_id;
    Paddock__V1__Effects *effects = gather(call, &point, &err);
    if (!effects) {
        effects = pd_message_new(call->arena, &paddock__v1__effects__descriptor);
        effects->gap = pd_arena_format(call->arena, "the log could not be read: %s", err.message);
    } else if (!flushed && !*effects->gap) {
        effects->gap = "the sandbox's host has not confirmed that it has reported all its traffic";
    }
    return effects;
}

int list_effects(pd_rpc_context *context, const Paddock__V1__ListEffectsRequest *request,
                 Paddock__V1__ListEffectsResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0 ||
        operate_find_event(&call, request->sandbox_id, request->point, err) < 0)
        return -1;
    response->effects = gather(&call, request->point, err);
    return response->effects ? 0 : -1;
}
