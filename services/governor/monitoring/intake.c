/* What comes in: the scheduler's events, and hosts' reports. */
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/time.h"
#include "paddock/internal/v1/monitor.rpc.h"
#include "services/governor/monitoring/service.h"

enum { MAX_ID = 63, MAX_REPORTS = 1000, MAX_REPORT_ITEMS = 1000, SCHEDULER_TIMEOUT_MS = 10000 };
#define MAX_CLOCK_LEAD_US (INT64_C(3600) * 1000000)

static const pd_rpc_options scheduler_call = {.timeout_ms = SCHEDULER_TIMEOUT_MS};

static int take_batch(const struct monitoring *service, bool *more, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__ReadEventsRequest request =
        PADDOCK__INTERNAL__V1__READ_EVENTS_REQUEST__INIT;
    event_batch *batch;
    if (records_event_position(&service->records, &request.position, err) < 0 ||
        pd_call_read_events(service->scheduler, &scheduler_call, &request, &arena, &batch, err) < 0)
        return -1;
    *more = batch->more;
    return records_add_events(&service->records, request.position, batch, pd_wall_us(), err);
}

int monitoring_take_events(struct monitoring *service, const atomic_bool *stop, pd_error *err)
{
    int result = 0;
    for (bool more = true; more && result == 0 && !(stop && *stop);)
        result = take_batch(service, &more, err);
    service->events_fail = result < 0;
    return result;
}

Paddock__Internal__V1__LocateSandboxResponse *monitoring_locate(const struct monitoring *service,
                                                                const char *sandbox_id,
                                                                pd_arena *arena, pd_error *err)
{
    Paddock__Internal__V1__LocateSandboxRequest request =
        PADDOCK__INTERNAL__V1__LOCATE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)sandbox_id;
    Paddock__Internal__V1__LocateSandboxResponse *located;
    if (pd_call_locate_sandbox(service->scheduler, &scheduler_call, &request, arena, &located,
                               err) < 0)
        return NULL;
    return located;
}

/* One from the future would never expire. */
static bool is_plausible(const Google__Protobuf__Timestamp *time)
{
    return pd_timestamp_us(time) > 0 && pd_timestamp_us(time) < pd_wall_us() + MAX_CLOCK_LEAD_US;
}

static bool is_well_formed(const sandbox_report *report)
{
    for (size_t i = 0; i < report->n_entries; i++)
        if (!pd_log_entry_suits_guest(report->entries[i]) ||
            !is_plausible(report->entries[i]->time))
            return false;
    for (size_t i = 0; i < report->n_metrics; i++)
        if (!pd_metrics_are_sane(report->metrics[i]) || !is_plausible(report->metrics[i]->time))
            return false;
    return pd_text_is_name(report->sandbox_id, MAX_ID) &&
           report->n_entries + report->n_metrics <= MAX_REPORT_ITEMS;
}

/* Events say where a sandbox is, but they wait while NATS is down. */
static int store(pd_rpc_context *context, const sandbox_report *report, bool *placed, pd_error *err)
{
    const struct monitoring *service = context->user;
    const struct records *records = &service->records;
    const char *host_id = context->peer.host;
    if (records_add_report(records, host_id, report, pd_wall_us(), placed, err) < 0)
        return -1;
    if (*placed)
        return 0;
    pd_error cause;
    const Paddock__Internal__V1__LocateSandboxResponse *located =
        monitoring_locate(service, report->sandbox_id, context->arena, &cause);
    if (!located && cause.code != PD_NOT_FOUND)
        return pd_fail(err, PD_UNAVAILABLE, "cannot ask the scheduler: %s", cause.message);
    if (!located || !*host_id || !pd_text_equal(located->host_id, host_id))
        return 0;
    if (records_place(records, located->tenant_id, report->sandbox_id, host_id, pd_wall_us(), err) <
        0)
        return -1;
    return records_add_report(records, host_id, report, pd_wall_us(), placed, err);
}

static int report_sandboxes(pd_rpc_context *context,
                            const Paddock__Internal__V1__ReportSandboxesRequest *request,
                            Paddock__Internal__V1__ReportSandboxesResponse *response, pd_error *err)
{
    struct monitoring *service = context->user;
    if (request->n_reports > MAX_REPORTS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a batch has at most %d reports", MAX_REPORTS);
    for (size_t i = 0; i < request->n_reports; i++)
        if (!is_well_formed(request->reports[i]))
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "a report breaks a limit, or the host's clock is far ahead");
    /* So that a sandbox's start is listed before what it then does. */
    bool more;
    if (!service->events_fail && take_batch(service, &more, NULL) < 0)
        service->events_fail = true;
    response->unplaced_sandbox_ids =
        pd_arena_array(context->arena, request->n_reports, sizeof(char *));
    for (size_t i = 0; i < request->n_reports; i++) {
        bool placed;
        if (store(context, request->reports[i], &placed, err) < 0)
            return -1;
        if (!placed)
            response->unplaced_sandbox_ids[response->n_unplaced_sandbox_ids++] =
                request->reports[i]->sandbox_id;
    }
    return 0;
}

static int erase_monitoring(pd_rpc_context *context,
                            const Paddock__Internal__V1__EraseMonitoringRequest *request,
                            Paddock__Internal__V1__EraseMonitoringResponse *response, pd_error *err)
{
    (void)response;
    const struct monitoring *service = context->user;
    if (!pd_text_is_name(request->tenant_id, MAX_ID))
        return pd_fail(err, PD_INVALID_ARGUMENT, "tenant_id must be a tenant's id");
    if (!*request->sandbox_id)
        return records_erase_tenant(&service->records, request->tenant_id, err);
    return records_erase_sandbox(&service->records, request->tenant_id, request->sandbox_id,
                                 pd_wall_us(), err);
}

void monitoring_serve_reports(struct monitoring *service, pd_rpc_server *server)
{
    static const pd_monitor_report_service_handlers handlers = {
        .report_sandboxes = report_sandboxes,
        .erase_monitoring = erase_monitoring,
    };
    pd_serve_monitor_report_service(server, &handlers, service);
}
