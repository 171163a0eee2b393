/* HostService. */
#include "services/scheduler/store/hosts.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/v1/hosts.rpc.h"
#include "services/scheduler/api/api.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/fleet/workers.h"

static Paddock__V1__Host *describe(const struct host *host, pd_arena *arena)
{
    const host_report *report = host->report;
    Paddock__V1__Host *message = pd_message_new(arena, &paddock__v1__host__descriptor);
    message->id = (char *)host->id;
    message->ready = host_is_ready(host, pd_wall_us());
    message->runtime = report->runtime;
    message->runtime_reason = report->runtime_reason;
    message->vcpus = report->vcpus;
    message->memory_mib = report->memory_mib;
    message->memory_used_mib = host->memory_used_mib;
    message->sandbox_count = host->sandbox_count;
    message->pooled_count = report->pooled_count;
    message->fetched_bytes = report->fetched_bytes;
    message->egress_connected = message->ready && report->egress_connected;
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
        response->hosts[i] = describe(&list.items[i], call.arena);
    if (list.count > page.size)
        response->next_page_token = pd_page_token(0, list.items[page.size - 1].id, call.arena);
    return 0;
}

static int clear_host_cache(pd_rpc_context *context,
                            const Paddock__V1__ClearHostCacheRequest *request,
                            Paddock__V1__ClearHostCacheResponse *response, pd_error *err)
{
    struct call call;
    struct host_list list;
    if (call_begin(&call, context, request, response, err) < 0 ||
        hosts_list(call.scheduler->db, NULL, &list, call.arena, err) < 0)
        return -1;
    Paddock__Internal__V1__EvictSnapshotsRequest evict =
        PADDOCK__INTERNAL__V1__EVICT_SNAPSHOTS_REQUEST__INIT;
    evict.all_unused = true;
    Paddock__Internal__V1__EvictSnapshotsResponse *evicted;
    pd_rpc_options options = scheduler_patient_call(call.scheduler);
    for (const struct host *host = list.items; host < list.items + list.count; host++)
        if (pd_text_equal(host->id, request->host_id))
            return workers_call(
                call.scheduler->workers, (struct worker){host->id, host->report->address},
                &pd_method_evict_snapshots, &options, &evict.base, call.arena, &evicted, err);
    return pd_fail(err, PD_NOT_FOUND, "host '%.64s' was not found", request->host_id);
}

void api_serve_hosts(struct scheduler *scheduler)
{
    static const pd_host_service_handlers handlers = {.list_hosts = list_hosts,
                                                      .clear_host_cache = clear_host_cache};
    pd_serve_host_service(scheduler->server, &handlers, scheduler);
}
