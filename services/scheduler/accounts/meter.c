#include "services/scheduler/accounts/meter.h"

#include "paddock/internal/v1/accounts.rpc.h"
#include "services/scheduler/store/quotas.h"
#include "services/scheduler/store/usage.h"

#define ROUND_MS 60000

static int check_count(size_t count, const struct tenant_batch *batch, pd_error *err)
{
    if (count != batch->count)
        return pd_fail(err, PD_INTERNAL, "%zu tenants got %zu readings", batch->count, count);
    return 0;
}

static const uint64_t *ask_store(struct scheduler *scheduler, const struct tenant_batch *batch,
                                 pd_arena *arena, pd_error *err)
{
    Paddock__Internal__V1__GetStoredBytesRequest request =
        PADDOCK__INTERNAL__V1__GET_STORED_BYTES_REQUEST__INIT;
    request.tenant_ids = batch->ids;
    request.n_tenant_ids = batch->count;
    Paddock__Internal__V1__GetStoredBytesResponse *response;
    if (scheduler_ask(scheduler, scheduler->snapshot_store, &pd_method_get_stored_bytes,
                      &request.base, arena, &response, err) < 0 ||
        check_count(response->n_stored_bytes, batch, err) < 0)
        return NULL;
    return response->stored_bytes;
}

int meter_stored_bytes(struct scheduler *scheduler, const char *tenant_id, uint64_t *bytes,
                       pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const uint64_t *found =
        ask_store(scheduler, &(struct tenant_batch){(char **)&tenant_id, 1}, &arena, err);
    if (!found)
        return -1;
    *bytes = *found;
    return 0;
}

typedef int reader(struct scheduler *scheduler, const struct tenant_batch *batch, pd_arena *arena,
                   pd_error *err);

static int read_storage(struct scheduler *scheduler, const struct tenant_batch *batch,
                        pd_arena *arena, pd_error *err)
{
    const uint64_t *bytes = ask_store(scheduler, batch, arena, err);
    return bytes ? usage_note_storage(scheduler->db, batch, bytes, err) : -1;
}

static int read_egress(struct scheduler *scheduler, const struct tenant_batch *batch,
                       pd_arena *arena, pd_error *err)
{
    Paddock__Internal__V1__GetEgressTotalsRequest request =
        PADDOCK__INTERNAL__V1__GET_EGRESS_TOTALS_REQUEST__INIT;
    request.tenant_ids = batch->ids;
    request.n_tenant_ids = batch->count;
    Paddock__Internal__V1__GetEgressTotalsResponse *totals;
    if (scheduler_ask(scheduler, scheduler->governor, &pd_method_get_egress_totals, &request.base,
                      arena, &totals, err) < 0 ||
        check_count(PD_MIN(totals->n_sent_bytes, totals->n_received_bytes), batch, err) < 0)
        return -1;
    return usage_note_egress(scheduler->db, batch, totals->sent_bytes, totals->received_bytes, err);
}

static int read_batches(struct scheduler *scheduler, const char *tenant_id, reader *read,
                        pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct tenant_batch batch = {0};
    while (usage_next_tenants(scheduler->db, tenant_id, &batch, &arena, err) == 0) {
        if (batch.count == 0)
            return 0;
        if (read(scheduler, &batch, &arena, err) < 0)
            return -1;
    }
    return -1;
}

int meter_read(struct scheduler *scheduler, const char *tenant_id, pd_error *err)
{
    int storage = read_batches(scheduler, tenant_id, read_storage, err);
    int egress = read_batches(scheduler, tenant_id, read_egress, err);
    return usage_book(scheduler->db, tenant_id, err) < 0 ? -1 : PD_MIN(storage, egress);
}

int meter_deliver_quotas(struct scheduler *scheduler, const char *tenant_id, pd_error *err)
{
    for (;;) {
        pd_autoarena pd_arena arena = {0};
        struct delivery delivery;
        if (quotas_find_undelivered(scheduler->db, tenant_id, &delivery, &arena, err) < 0)
            return -1;
        if (!delivery.tenant_id)
            return 0;
        Paddock__Internal__V1__SetStorageQuotaRequest request =
            PADDOCK__INTERNAL__V1__SET_STORAGE_QUOTA_REQUEST__INIT;
        request.tenant_id = delivery.tenant_id;
        request.stored_bytes = delivery.stored_bytes;
        request.revision = delivery.revision;
        Paddock__Internal__V1__SetStorageQuotaResponse *response;
        if (scheduler_ask(scheduler, scheduler->snapshot_store, &pd_method_set_storage_quota,
                          &request.base, &arena, &response, err) < 0 ||
            quotas_note_delivered(scheduler->db, &delivery, err) < 0)
            return -1;
    }
}

static int run_round(void *scheduler, pd_error *err)
{
    int delivered = meter_deliver_quotas(scheduler, NULL, err);
    return meter_read(scheduler, NULL, err) < 0 ? -1 : delivered;
}

pd_ticker *meter_start(struct scheduler *scheduler)
{
    return pd_ticker_start("meter", ROUND_MS, run_round, scheduler);
}
