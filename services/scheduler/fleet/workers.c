#include "services/scheduler/fleet/workers.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/base/text.h"

static const pd_rpc_options brief = {.timeout_ms = 10000};

/* A host may move to another address while calls to its old one are under way. */
struct link {
    atomic_uint references;
    char *address;
    pd_rpc_channel *channel;
};

struct workers {
    pd_rpc *rpc;
    const pd_tls_files *tls;
    pd_monitor monitor;
    pd_map links;        /* by the name in the peer's certificate */
    pd_map tenant_seats; /* tenant id -> size_t */
    size_t seats;
};

static void link_release(void *user)
{
    struct link *link = user;
    if (!link || --link->references > 0)
        return;
    pd_rpc_channel_free(link->channel);
    free(link->address);
    free(link);
}

struct workers *workers_new(pd_rpc *rpc, const pd_tls_files *tls)
{
    struct workers *workers = pd_new(struct workers);
    workers->rpc = rpc;
    workers->tls = tls;
    pd_monitor_init(&workers->monitor);
    return workers;
}

void workers_free(struct workers *workers)
{
    if (!workers)
        return;
    pd_map_done(&workers->links, link_release);
    pd_monitor_done(&workers->monitor);
    free(workers);
}

static struct link *link_acquire(struct workers *workers, const char *service, struct worker worker,
                                 pd_error *err)
{
    pd_autofree char *name = pd_identity_name(service, worker.host_id);
    PD_LOCK(&workers->monitor);
    struct link *link = pd_map_get(&workers->links, name);
    if (link && pd_text_equal(link->address, worker.address)) {
        link->references++;
        return link;
    }
    pd_rpc_channel *channel = pd_rpc_connect(workers->rpc, worker.address, workers->tls, name, err);
    if (!channel)
        return NULL;
    link = pd_new(struct link);
    /* One for the map, and one for the caller. */
    *link = (struct link){2, pd_strdup(worker.address), channel};
    link_release(pd_map_put(&workers->links, name, link));
    return link;
}

struct worker worker_of(const struct sandbox *sandbox)
{
    return (struct worker){sandbox->host_id, sandbox->host_address};
}

static int call_service(struct workers *workers, const char *service, struct worker worker,
                        const pd_method *method, const pd_rpc_options *options,
                        const ProtobufCMessage *request, pd_arena *arena, void *response,
                        pd_error *err)
{
    if (!worker.address)
        return pd_fail(err, PD_UNAVAILABLE, "host %s has left the fleet", worker.host_id);
    struct link *link = link_acquire(workers, service, worker, err);
    if (!link)
        return -1;
    int result = pd_rpc_call(link->channel, method, options ? options : &brief, request, arena,
                             response, err);
    link_release(link);
    return result;
}

int workers_call(struct workers *workers, struct worker worker, const pd_method *method,
                 const pd_rpc_options *options, const ProtobufCMessage *request, pd_arena *arena,
                 void *response, pd_error *err)
{
    return call_service(workers, "host-worker", worker, method, options, request, arena, response,
                        err);
}

int workers_call_gateway(struct workers *workers, struct worker gateway, const pd_method *method,
                         const ProtobufCMessage *request, pd_arena *arena, void *response,
                         pd_error *err)
{
    return call_service(workers, "egress-gateway", gateway, method, NULL, request, arena, response,
                        err);
}

int workers_stop_sandbox(struct workers *workers, struct worker worker, const char *sandbox_id,
                         uint32_t generation, pd_error *err)
{
    Paddock__Internal__V1__StopSandboxRequest request =
        PADDOCK__INTERNAL__V1__STOP_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)sandbox_id;
    request.generation = generation;
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__StopSandboxResponse *response;
    return workers_call(workers, worker, &pd_method_stop_sandbox, NULL, &request.base, &arena,
                        &response, err);
}

int workers_take_seat(struct workers *workers, const char *tenant_id, struct seat *seat,
                      pd_error *err)
{
    PD_LOCK(&workers->monitor);
    size_t *taken = pd_map_get(&workers->tenant_seats, tenant_id);
    if (workers->seats >= MAX_WAITING_CALLS || (taken && *taken >= MAX_WAITING_CALLS_PER_TENANT))
        return pd_fail(err, PD_UNAVAILABLE,
                       "too many calls are waiting for hosts (at most %d for a tenant); try again "
                       "when some have finished",
                       MAX_WAITING_CALLS_PER_TENANT);
    if (!taken) {
        taken = pd_new(size_t);
        pd_map_put(&workers->tenant_seats, tenant_id, taken);
    }
    ++*taken;
    workers->seats++;
    *seat = (struct seat){workers, tenant_id};
    return 0;
}

void workers_leave_seat(struct seat *seat)
{
    struct workers *workers = seat->workers;
    if (!workers)
        return;
    PD_LOCK(&workers->monitor);
    size_t *taken = pd_map_get(&workers->tenant_seats, seat->tenant_id);
    if (--*taken == 0)
        free(pd_map_remove(&workers->tenant_seats, seat->tenant_id));
    workers->seats--;
}
