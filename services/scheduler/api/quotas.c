/* QuotaService, and CallRateService for the gateways. */
#include "services/scheduler/store/quotas.h"

#include "common/base/clock.h"
#include "common/message/time.h"
#include "paddock/internal/v1/accounts.rpc.h"
#include "paddock/v1/quotas.rpc.h"
#include "services/scheduler/accounts/meter.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/store/usage.h"

/* Each of these calls waits for other services, and so takes a seat. */
static int begin(struct call *call, struct seat *seat, pd_rpc_context *context, const void *request,
                 void *response, pd_error *err)
{
    if (call_begin(call, context, request, response, err) < 0 ||
        workers_take_seat(call->scheduler->workers, call->caller.tenant_id, seat, err) < 0)
        return -1;
    return call_resolve_tenant(call, err);
}

static int get_quota_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    Paddock__V1__GetQuotaResponse *response = call->response;
    if (!(response->quota = quotas_find(transaction, call->named_tenant_id, call->arena, err)))
        return -1;
    response->use = quotas_count_use(transaction, call->named_tenant_id, call->arena, err);
    return response->use ? 0 : -1;
}

static int get_quota(pd_rpc_context *context, const Paddock__V1__GetQuotaRequest *request,
                     Paddock__V1__GetQuotaResponse *response, pd_error *err)
{
    struct call call;
    scoped_seat struct seat seat = {0};
    if (begin(&call, &seat, context, request, response, err) < 0 ||
        call_run(&call, get_quota_work, err) < 0)
        return -1;
    return meter_stored_bytes(call.scheduler, call.named_tenant_id, &response->use->stored_bytes,
                              err);
}

static int update_quota_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    Paddock__V1__UpdateQuotaResponse *response = call->response;
    if (!(response->quota = quotas_lock(transaction, call->named_tenant_id, call->arena, err)) ||
        quota_update(response->quota, call->request, err) < 0)
        return -1;
    quotas_save(transaction, call->named_tenant_id, response->quota);
    response->tenant_id = (char *)call->named_tenant_id;
    return 0;
}

static int update_quota(pd_rpc_context *context, const Paddock__V1__UpdateQuotaRequest *request,
                        Paddock__V1__UpdateQuotaResponse *response, pd_error *err)
{
    struct call call;
    scoped_seat struct seat seat = {0};
    if (begin(&call, &seat, context, request, response, err) < 0 ||
        call_run(&call, update_quota_work, err) < 0)
        return -1;
    if (meter_deliver_quotas(call.scheduler, call.named_tenant_id, err) < 0)
        return pd_wrap(err, "the quota is saved, but that on stored bytes is not yet in force");
    return 0;
}

static int check_scope(const struct call *call, pd_error *err)
{
    const Paddock__V1__ListUsageRequest *request = call->request;
    if (request->all_tenants && call->caller.role != ROLE_OPERATOR)
        return pd_fail(err, PD_PERMISSION_DENIED, "all tenants' usage needs an operator's key");
    if (request->all_tenants && *request->tenant)
        return pd_fail(err, PD_INVALID_ARGUMENT, "name one tenant or ask for all, not both");
    return 0;
}

static int list_usage(pd_rpc_context *context, const Paddock__V1__ListUsageRequest *request,
                      Paddock__V1__ListUsageResponse *response, pd_error *err)
{
    struct call call;
    scoped_seat struct seat seat = {0};
    pd_page page;
    struct usage_range range;
    if (begin(&call, &seat, context, request, response, err) < 0 || check_scope(&call, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0)
        return -1;
    const char *tenant_id = request->all_tenants ? NULL : call.named_tenant_id;
    if ((!page.after_name && meter_read(call.scheduler, tenant_id, err) < 0) ||
        quota_check_range(request, pd_wall_us(), &range, err) < 0 ||
        usage_list(call.scheduler->db, tenant_id, &range, &page, &response->usage,
                   &response->n_usage, call.arena, err) < 0)
        return -1;
    if (response->n_usage > page.size) {
        const Paddock__V1__Usage *last = response->usage[page.size - 1];
        response->n_usage = page.size;
        response->next_page_token =
            pd_page_token(pd_timestamp_us(last->start_time), last->tenant_id, call.arena);
    }
    return 0;
}

static int get_call_rate(pd_rpc_context *context,
                         const Paddock__Internal__V1__GetCallRateRequest *request,
                         Paddock__Internal__V1__GetCallRateResponse *response, pd_error *err)
{
    const struct scheduler *scheduler = context->user;
    return quotas_call_rate(scheduler->db, request->tenant_id, &response->calls_per_second, err);
}

void api_serve_quotas(struct scheduler *scheduler)
{
    static const pd_quota_service_handlers handlers = {
        .get_quota = get_quota,
        .update_quota = update_quota,
        .list_usage = list_usage,
    };
    static const pd_call_rate_service_handlers rates = {.get_call_rate = get_call_rate};
    pd_serve_quota_service(scheduler->server, &handlers, scheduler);
    pd_serve_call_rate_service(scheduler->server, &rates, scheduler);
}
