#include "services/scheduler/fleet/refresh.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/reason.h"
#include "common/loop/pool.h"
#include "paddock/internal/v1/egress.rpc.h"
#include "services/scheduler/fleet/workers.h"

#define PARALLEL_CALLS 64
#define RETRY_MS 200
/* A gateway that has just restarted is back, and its address in a heartbeat, within this. */
#define PATIENCE_MS 5000

struct refresh {
    struct scheduler *scheduler;
    const struct concern *concern;
    pd_map confirmed; /* the ids of hosts */
};

struct errand {
    const struct refresh *refresh;
    const struct host *host;
    pd_error failure;
};

int refresh_host(struct scheduler *scheduler, const struct host *host,
                 const struct concern *concern, pd_error *err)
{
    struct worker gateway = {host->id, host->report->egress_address};
    if (!*gateway.address)
        return pd_fail(err, PD_UNAVAILABLE, "it has never connected");
    Paddock__Internal__V1__RefreshEgressRequest request =
        PADDOCK__INTERNAL__V1__REFRESH_EGRESS_REQUEST__INIT;
    request.tenant_id = (char *)(concern->tenant_id ? concern->tenant_id : "");
    request.sandbox_id = (char *)(concern->sandbox_id ? concern->sandbox_id : "");
    request.flush_log = concern->flush_log;
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__RefreshEgressResponse *response;
    return workers_call_gateway(scheduler->workers, gateway, &pd_method_refresh_egress,
                                &request.base, &arena, &response, err);
}

static void run_errand(void *user)
{
    struct errand *errand = user;
    refresh_host(errand->refresh->scheduler, errand->host, errand->refresh->concern,
                 &errand->failure);
}

/* Asks each host that is still concerned and has yet to confirm. */
static int run_round(struct refresh *refresh, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct host_list hosts;
    if (hosts_concerned(refresh->scheduler->db, refresh->concern, &hosts, &arena, err) < 0)
        return -1;
    struct errand *errands = pd_arena_array(&arena, hosts.count, sizeof *errands);
    pd_pool *pool = pd_pool_new(refresh->scheduler->loop, PARALLEL_CALLS);
    for (size_t i = 0; i < hosts.count; i++) {
        errands[i] = (struct errand){refresh, &hosts.items[i]};
        if (!pd_map_get(&refresh->confirmed, hosts.items[i].id))
            pd_pool_submit(pool, run_errand, NULL, &errands[i]);
    }
    pd_pool_free(pool);

    int result = 0;
    for (const struct errand *errand = errands; errand < errands + hosts.count; errand++) {
        if (errand->failure.code == PD_OK)
            pd_map_put(&refresh->confirmed, errand->host->id, refresh);
        else
            result = pd_fail(err, PD_UNAVAILABLE, "the egress-gateway of host %s: %s",
                             errand->host->id, errand->failure.message);
    }
    return result;
}

static int insist(struct refresh *refresh, pd_error *err)
{
    int64_t give_up_ms = pd_monotonic_ms() + PATIENCE_MS;
    for (; run_round(refresh, err) < 0; pd_sleep_ms(RETRY_MS))
        if (refresh->scheduler->stopping || pd_monotonic_ms() >= give_up_ms)
            return -1;
    return 0;
}

int refresh_egress(struct scheduler *scheduler, const char *caller_tenant_id,
                   const struct concern *concern, pd_error *err)
{
    struct refresh refresh = {scheduler, concern};
    scoped_seat struct seat seat = {0};
    pd_error cause;
    bool in_force = workers_take_seat(scheduler->workers, caller_tenant_id, &seat, &cause) == 0 &&
                    insist(&refresh, &cause) == 0;
    pd_map_done(&refresh.confirmed, NULL);
    if (in_force)
        return 0;
    /* The cause names internal addresses, so only the operator sees it. */
    pd_log_warn("a change of policy is not confirmed: %s", cause.message);
    return pd_fail_reason(
        err, PD_UNAVAILABLE, PD_REASON_POLICY_NOT_IN_FORCE,
        "the change is saved, but a host has not confirmed that it is in force; "
        "that host applies it when it is back, or else closes all egress when its "
        "lease ends. Repeat the call to confirm");
}
