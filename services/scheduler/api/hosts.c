/* HostService. */
#include "services/scheduler/api/hosts.h"

#include "common/base/clock.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/fleet/drainer.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/operations/recovery.h"
#include "services/scheduler/store/enrolments.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/sandboxes.h"

Paddock__V1__Host *host_describe(const struct host *host, pd_arena *arena)
{
    const host_report *report = host->report;
    Paddock__V1__Host *message = pd_message_new(arena, &paddock__v1__host__descriptor);
    message->id = (char *)host->id;
    message->ready = host_is_ready(host, pd_wall_us());
    message->runtime = report->runtime;
    message->runtime_reason = report->runtime_reason;
    message->max_sandbox_vcpus = report->vcpus;
    message->total_memory_mib = report->memory_mib;
    message->memory_used_mib = host->memory_used_mib;
    message->sandbox_count = host->sandbox_count;
    message->pooled_count = report->pooled_count;
    message->fetched_bytes = report->fetched_bytes;
    message->egress_connected = message->ready && report->egress_connected;
    message->cordoned = host->cordoned;
    message->draining = host->draining;
    message->pool_size = report->pool_size;
    message->heartbeat_time = pd_timestamp_new(arena, host->heartbeat_time);
    message->total_vcpus = report->total_vcpus;
    message->vcpus_used = host->vcpus_used;
    pd_message_put_all(&message->base, "labels", PD_STRING_MAP(report, labels), arena);
    if (report->n_platforms > 0) {
        message->cpu_features = report->platforms[0]->cpu_features;
        message->n_cpu_features = report->platforms[0]->n_cpu_features;
    }
    message->n_templates = report->n_templates;
    message->templates = pd_arena_array(arena, report->n_templates, sizeof *message->templates);
    for (size_t i = 0; i < report->n_templates; i++)
        message->templates[i] = report->templates[i]->name;
    return message;
}

static int list_hosts(pd_rpc_context *context, const Paddock__V1__ListHostsRequest *request,
                      Paddock__V1__ListHostsResponse *response, pd_error *err)
{
    struct call call;
    pd_page page;
    struct host_list list;
    if (call_begin(&call, context, request, response, err) < 0 ||
        pd_page_parse(request->page_size, request->page_token, &page, err) < 0 ||
        hosts_list(call.scheduler->db, &page, &list, call.arena, err) < 0)
        return -1;
    response->n_hosts = PD_MIN(list.count, page.size);
    response->hosts = pd_arena_array(call.arena, response->n_hosts, sizeof *response->hosts);
    for (size_t i = 0; i < response->n_hosts; i++)
        response->hosts[i] = host_describe(&list.items[i], call.arena);
    if (list.count > page.size)
        response->next_page_token = pd_page_token(0, list.items[page.size - 1].id, call.arena);
    return 0;
}

static int get_host(pd_rpc_context *context, const Paddock__V1__GetHostRequest *request,
                    Paddock__V1__GetHostResponse *response, pd_error *err)
{
    struct call call;
    struct host host;
    struct drain_progress progress;
    int64_t expiry;
    if (call_begin(&call, context, request, response, err) < 0 ||
        hosts_get(call.scheduler->db, request->host_id, &host, call.arena, err) < 0 ||
        enrolments_expiry(call.scheduler->db, host.id, &expiry, err) < 0 ||
        drainer_progress(call.scheduler, &host, &progress, call.arena, err) < 0)
        return -1;
    response->host = host_describe(&host, call.arena);
    response->remaining_count = progress.remaining;
    response->obstacle = (char *)progress.obstacle;
    response->certificate_expire_time = expiry ? pd_timestamp_new(call.arena, expiry) : NULL;
    return 0;
}

static int clear_host_cache(pd_rpc_context *context,
                            const Paddock__V1__ClearHostCacheRequest *request,
                            Paddock__V1__ClearHostCacheResponse *response, pd_error *err)
{
    struct call call;
    struct host host;
    if (call_begin(&call, context, request, response, err) < 0 ||
        hosts_get(call.scheduler->db, request->host_id, &host, call.arena, err) < 0)
        return -1;
    Paddock__Internal__V1__EvictSnapshotsRequest evict =
        PADDOCK__INTERNAL__V1__EVICT_SNAPSHOTS_REQUEST__INIT;
    evict.all_unused = true;
    Paddock__Internal__V1__EvictSnapshotsResponse *evicted;
    pd_rpc_options options = scheduler_patient_call(call.scheduler);
    return workers_call(call.scheduler->workers, (struct worker){host.id, host.report->address},
                        &pd_method_evict_snapshots, &options, &evict.base, call.arena, &evicted,
                        err);
}

static const char *named_host(const struct call *call)
{
    return pd_message_string(call->request, "host_id");
}

static int cordon_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    return hosts_set_standing(transaction, named_host(call), HOST_CORDONED, err);
}

static int cordon_host(pd_rpc_context *context, const Paddock__V1__CordonHostRequest *request,
                       Paddock__V1__CordonHostResponse *response, pd_error *err)
{
    return call_transact(context, request, response, cordon_work, err);
}

static int uncordon_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    return hosts_set_standing(transaction, named_host(call), HOST_OPEN, err);
}

static int uncordon_host(pd_rpc_context *context, const Paddock__V1__UncordonHostRequest *request,
                         Paddock__V1__UncordonHostResponse *response, pd_error *err)
{
    return call_transact(context, request, response, uncordon_work, err);
}

static int drain_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    return hosts_set_standing(transaction, named_host(call), HOST_DRAINING, err);
}

static int drain_host(pd_rpc_context *context, const Paddock__V1__DrainHostRequest *request,
                      Paddock__V1__DrainHostResponse *response, pd_error *err)
{
    if (call_transact(context, request, response, drain_work, err) < 0)
        return -1;
    pd_ticker_hurry(((struct scheduler *)context->user)->drainer, 0);
    return 0;
}

static int cordon_plainly(pd_db_transaction *transaction, void *id, pd_error *err)
{
    return hosts_set_standing(transaction, id, HOST_CORDONED, err);
}

/* Their VMs may still have egress, so no second copy of any is started. */
static int fail_sandboxes(struct scheduler *scheduler, const char *host_id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct sandbox_list held;
    struct move move = {MOVE_FAIL, pd_arena_format(&arena, "its host %s was removed", host_id)};
    if (sandboxes_on_host(scheduler->db, host_id, &held, &arena, err) < 0)
        return -1;
    for (size_t i = 0; i < held.count; i++)
        if (held.items[i].state == SANDBOX_RUNNING &&
            background_interrupt(scheduler, &held.items[i], &move, err) < 0)
            return -1;
    return 0;
}

static int give_up_sandboxes(struct scheduler *scheduler, const struct host *host, pd_error *err)
{
    if (pd_db_transact(scheduler->db, cordon_plainly, (void *)host->id, err) < 0)
        return -1;
    if (host_is_ready(host, pd_wall_us()))
        return fail_sandboxes(scheduler, host->id, err);
    if (recovery_write_off_host(scheduler, host->id, err) < 0)
        return pd_wrap(err, "its sandboxes cannot be recovered yet, so try again");
    return 0;
}

/* A host that has joined may have sent no heartbeat yet, and then has no record as a host. */
static int prepare_removal(const struct call *call, bool force, pd_error *err)
{
    struct host host;
    int64_t expiry;
    if (enrolments_expiry(call->scheduler->db, named_host(call), &expiry, err) < 0)
        return -1;
    if (hosts_get(call->scheduler->db, named_host(call), &host, call->arena, err) < 0)
        return err->code == PD_NOT_FOUND ? 0 : -1;
    if (!expiry && host_is_ready(&host, pd_wall_us()))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "host %s did not join with a token, so its next heartbeat would bring it "
                       "back; stop its worker first",
                       host.id);
    return force ? give_up_sandboxes(call->scheduler, &host, err) : 0;
}

static int remove_work(pd_db_transaction *transaction, struct call *call, pd_error *err)
{
    const Paddock__V1__RemoveHostRequest *request = call->request;
    bool joined;
    uint32_t count = 0;
    if (enrolments_end(transaction, request->host_id, pd_wall_us(), &joined, err) < 0 ||
        (hosts_remove(transaction, request->host_id, &count, err) < 0 &&
         !(joined && err->code == PD_NOT_FOUND)))
        return -1;
    if (count == 0)
        return 0;
    return pd_fail(err, PD_FAILED_PRECONDITION, "host %s still has %u sandbox%s; %s",
                   request->host_id, count, count == 1 ? "" : "es",
                   request->force ? "try again once those that are starting have started"
                                  : "drain it first, or force its removal");
}

static int remove_host(pd_rpc_context *context, const Paddock__V1__RemoveHostRequest *request,
                       Paddock__V1__RemoveHostResponse *response, pd_error *err)
{
    struct call call;
    if (call_begin(&call, context, request, response, err) < 0 ||
        prepare_removal(&call, request->force, err) < 0)
        return -1;
    return call_run(&call, remove_work, err);
}

void api_serve_hosts(struct scheduler *scheduler)
{
    static const pd_host_service_handlers handlers = {
        .list_hosts = list_hosts,
        .clear_host_cache = clear_host_cache,
        .get_host = get_host,
        .cordon_host = cordon_host,
        .uncordon_host = uncordon_host,
        .drain_host = drain_host,
        .remove_host = remove_host,
        .create_join_token = create_join_token,
        .list_join_tokens = list_join_tokens,
        .revoke_join_token = revoke_join_token,
    };
    pd_serve_host_service(scheduler->server, &handlers, scheduler);
}
