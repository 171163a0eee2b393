/* A call never waits for its tenant's quota, so it does not need the scheduler. Until an answer
 * comes, the rate is the one that was last heard, or else the gateway's own. */
#include "common/base/clock.h"
#include "paddock/internal/v1/accounts.pb-c.h"
#include "services/api-gateway/dispatch/call.h"

int rates_count_call(struct call *call, const char *tenant_id, pd_error *err)
{
    struct dispatcher *dispatcher = call->dispatcher;
    int64_t now_ms = pd_monotonic_ms();
    Paddock__Internal__V1__GetCallRateRequest request =
        PADDOCK__INTERNAL__V1__GET_CALL_RATE_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    const Paddock__Internal__V1__GetCallRateResponse *quota =
        cache_get(dispatcher->rates, tenant_id, now_ms);
    if (quota)
        limiter_set_rate(&dispatcher->tenants, tenant_id, quota->calls_per_second, now_ms);
    else
        cache_fetch(dispatcher->rates, tenant_id, &request.base, now_ms, NULL, NULL);
    return call_count_against(call, tenant_id, err);
}
