#include "services/scheduler/history/disposal.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "paddock/internal/v1/broker.rpc.h"
#include "paddock/internal/v1/builder.rpc.h"
#include "paddock/internal/v1/egress.rpc.h"
#include "paddock/internal/v1/holding.rpc.h"
#include "paddock/internal/v1/monitor.rpc.h"
#include "paddock/internal/v1/spending.rpc.h"
#include "paddock/internal/v1/store.rpc.h"
#include "paddock/internal/v1/toolshed.rpc.h"
#include "paddock/internal/v1/volume.rpc.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/leftovers.h"

int disposal_drop(struct scheduler *scheduler, const char *tenant_id, pd_error *err)
{
    pd_rpc_options options = scheduler_patient_call(scheduler);
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        struct id_batch batch;
        if (leftovers_find_unneeded(scheduler->db, tenant_id, &batch, &arena, err) < 0)
            return -1;
        if (batch.count == 0)
            return 0;
        Paddock__Internal__V1__DropSnapshotsRequest request =
            PADDOCK__INTERNAL__V1__DROP_SNAPSHOTS_REQUEST__INIT;
        request.tenant_id = (char *)batch.tenant_id;
        request.snapshot_ids = batch.ids;
        request.n_snapshot_ids = batch.count;
        Paddock__Internal__V1__DropSnapshotsResponse *response;
        if (pd_call_drop_snapshots(scheduler->snapshot_store, &options, &request, &arena, &response,
                                   err) < 0 ||
            leftovers_note_dropped(scheduler->db, &batch, err) < 0)
            return -1;
    }
}

static int erase_approvals(struct scheduler *scheduler, const char *tenant_id,
                           const char *sandbox_id, pd_arena *arena, pd_error *err)
{
    pd_rpc_options options = scheduler_patient_call(scheduler);
    Paddock__Internal__V1__EraseApprovalsRequest request =
        PADDOCK__INTERNAL__V1__ERASE_APPROVALS_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    request.sandbox_id = (char *)sandbox_id;
    Paddock__Internal__V1__EraseApprovalsResponse *response;
    return pd_call_erase_approvals(scheduler->governor, &options, &request, arena, &response, err);
}

static int erase_monitoring(struct scheduler *scheduler, const char *tenant_id,
                            const char *sandbox_id, pd_arena *arena, pd_error *err)
{
    pd_rpc_options options = scheduler_patient_call(scheduler);
    Paddock__Internal__V1__EraseMonitoringRequest request =
        PADDOCK__INTERNAL__V1__ERASE_MONITORING_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    request.sandbox_id = (char *)sandbox_id;
    Paddock__Internal__V1__EraseMonitoringResponse *response;
    return pd_call_erase_monitoring(scheduler->governor, &options, &request, arena, &response, err);
}

int disposal_erase_records(struct scheduler *scheduler, const char *tenant_id,
                           const char *sandbox_id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    if (erase_monitoring(scheduler, tenant_id, sandbox_id, &arena, err) < 0)
        return -1;
    return erase_approvals(scheduler, tenant_id, sandbox_id, &arena, err);
}

static int erase_spending(struct scheduler *scheduler, const char *tenant_id, pd_arena *arena,
                          pd_error *err)
{
    pd_rpc_options options = scheduler_patient_call(scheduler);
    Paddock__Internal__V1__EraseSpendingRequest request =
        PADDOCK__INTERNAL__V1__ERASE_SPENDING_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    Paddock__Internal__V1__EraseSpendingResponse *response;
    return pd_call_erase_spending(scheduler->governor, &options, &request, arena, &response, err);
}

/* Has the other services drop what they hold of a deleted tenant. Each call can be repeated. */
static int forget_tenant(struct scheduler *scheduler, const char *tenant_id, pd_arena *arena,
                         pd_error *err)
{
    pd_rpc_options options = scheduler_patient_call(scheduler);
    Paddock__Internal__V1__DestroyTenantKeyRequest destroy =
        PADDOCK__INTERNAL__V1__DESTROY_TENANT_KEY_REQUEST__INIT;
    destroy.tenant_id = (char *)tenant_id;
    Paddock__Internal__V1__DestroyTenantKeyResponse *destroyed;
    if (pd_call_destroy_tenant_key(scheduler->broker, &options, &destroy, arena, &destroyed, err) <
        0)
        return -1;
    Paddock__Internal__V1__EraseEgressLogRequest erase_log =
        PADDOCK__INTERNAL__V1__ERASE_EGRESS_LOG_REQUEST__INIT;
    erase_log.tenant_id = (char *)tenant_id;
    Paddock__Internal__V1__EraseEgressLogResponse *erased;
    if (pd_call_erase_egress_log(scheduler->governor, &options, &erase_log, arena, &erased, err) <
        0)
        return -1;
    if (erase_spending(scheduler, tenant_id, arena, err) < 0)
        return -1;
    return disposal_erase_records(scheduler, tenant_id, "", err);
}

static int erase_volumes(struct scheduler *scheduler, const char *tenant_id, pd_arena *arena,
                         pd_error *err)
{
    pd_rpc_options options = scheduler_patient_call(scheduler);
    Paddock__Internal__V1__EraseVolumesRequest request =
        PADDOCK__INTERNAL__V1__ERASE_VOLUMES_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    Paddock__Internal__V1__EraseVolumesResponse *response;
    return pd_call_erase_volumes(scheduler->snapshot_store, &options, &request, arena, &response,
                                 err);
}

static int erase_templates(struct scheduler *scheduler, const char *tenant_id, pd_arena *arena,
                           pd_error *err)
{
    Paddock__Internal__V1__EraseTemplatesRequest request =
        PADDOCK__INTERNAL__V1__ERASE_TEMPLATES_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    Paddock__Internal__V1__EraseTemplatesResponse *response;
    return pd_call_erase_templates(scheduler->builder, NULL, &request, arena, &response, err);
}

static int erase_tools(struct scheduler *scheduler, const char *tenant_id, pd_arena *arena,
                       pd_error *err)
{
    Paddock__Internal__V1__EraseToolsRequest request =
        PADDOCK__INTERNAL__V1__ERASE_TOOLS_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    Paddock__Internal__V1__EraseToolsResponse *response;
    return scheduler->tools
               ? pd_call_erase_tools(scheduler->tools, NULL, &request, arena, &response, err)
               : 0;
}

/* A tenant's volumes go before the collection that erases their pages. Its templates go last, so
 * that its key is destroyed even while the builder is down. */
static int erase(struct scheduler *scheduler, const struct erasure *erasure, pd_arena *arena,
                 pd_error *err)
{
    pd_rpc_options options = scheduler_patient_call(scheduler);
    Paddock__Internal__V1__CollectChunksRequest collect =
        PADDOCK__INTERNAL__V1__COLLECT_CHUNKS_REQUEST__INIT;
    collect.tenant_id = (char *)erasure->tenant_id;
    collect.erase = true;
    Paddock__Internal__V1__CollectChunksResponse *collected;
    if ((erasure->tenant_is_gone && erase_volumes(scheduler, erasure->tenant_id, arena, err) < 0) ||
        pd_call_collect_chunks(scheduler->snapshot_store, &options, &collect, arena, &collected,
                               err) < 0)
        return -1;
    if (!erasure->tenant_is_gone)
        return 0;
    if (forget_tenant(scheduler, erasure->tenant_id, arena, err) < 0 ||
        erase_tools(scheduler, erasure->tenant_id, arena, err) < 0)
        return -1;
    return erase_templates(scheduler, erasure->tenant_id, arena, err);
}

int disposal_erase(struct scheduler *scheduler, const char *tenant_id, pd_error *err)
{
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        struct erasure erasure;
        if (leftovers_find_erasure(scheduler->db, tenant_id, &erasure, &arena, err) < 0)
            return -1;
        if (!erasure.tenant_id)
            return 0;
        if (erase(scheduler, &erasure, &arena, err) < 0 ||
            leftovers_note_erased(scheduler->db, &erasure, err) < 0)
            return -1;
    }
}

int disposal_evict(struct scheduler *scheduler, struct worker worker, pd_error *err)
{
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        struct id_batch batch;
        if (leftovers_find_evictions(scheduler->db, worker.host_id, &batch, &arena, err) < 0)
            return -1;
        if (batch.count == 0)
            return 0;
        Paddock__Internal__V1__EvictSnapshotsRequest request =
            PADDOCK__INTERNAL__V1__EVICT_SNAPSHOTS_REQUEST__INIT;
        request.snapshot_ids = batch.ids;
        request.n_snapshot_ids = batch.count;
        Paddock__Internal__V1__EvictSnapshotsResponse *response;
        if (workers_call(scheduler->workers, worker, &pd_method_evict_snapshots, NULL,
                         &request.base, &arena, &response, err) < 0 ||
            leftovers_note_evicted(scheduler->db, worker.host_id, &batch, err) < 0)
            return -1;
    }
}

int disposal_finish(struct scheduler *scheduler, const char *tenant_id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct host_list hosts;
    if (disposal_drop(scheduler, tenant_id, err) < 0 ||
        hosts_list(scheduler->db, NULL, &hosts, &arena, err) < 0)
        return -1;
    for (const struct host *host = hosts.items; host < hosts.items + hosts.count; host++) {
        pd_error failure;
        if (host_is_ready(host, pd_wall_us()) &&
            disposal_evict(scheduler, (struct worker){host->id, host->report->address}, &failure) <
                0)
            pd_log_warn("host %s will remove its copies later: %s", host->id, failure.message);
    }
    return disposal_erase(scheduler, tenant_id, err);
}

static int detach(struct scheduler *scheduler, const struct detachment *detachment, pd_arena *arena,
                  pd_error *err)
{
    Paddock__Internal__V1__DetachVolumesRequest request =
        PADDOCK__INTERNAL__V1__DETACH_VOLUMES_REQUEST__INIT;
    request.tenant_id = (char *)detachment->tenant_id;
    request.sandbox_id = (char *)detachment->sandbox_id;
    request.n_volume_ids = detachment->makeup->n_volume_mounts;
    request.volume_ids = pd_arena_array(arena, request.n_volume_ids, sizeof *request.volume_ids);
    for (size_t i = 0; i < request.n_volume_ids; i++)
        request.volume_ids[i] = detachment->makeup->volume_mounts[i]->volume_id;
    Paddock__Internal__V1__DetachVolumesResponse *response;
    return pd_call_detach_volumes(scheduler->snapshot_store, NULL, &request, arena, &response, err);
}

int disposal_detach(struct scheduler *scheduler, pd_error *err)
{
    while (!scheduler->stopping) {
        pd_autoarena pd_arena arena = {0};
        struct detachment detachment;
        if (leftovers_find_detachment(scheduler->db, &detachment, &arena, err) < 0)
            return -1;
        if (!detachment.sandbox_id)
            return 0;
        if (detach(scheduler, &detachment, &arena, err) < 0 ||
            leftovers_note_detached(scheduler->db, &detachment, err) < 0)
            return -1;
    }
    return 0;
}
