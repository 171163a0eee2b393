/* The public calls. */
#include <string.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/call/caller.h"
#include "common/call/page.h"
#include "common/message/time.h"
#include "paddock/v1/monitoring.rpc.h"
#include "services/governor/monitoring/service.h"

enum { MAX_SEARCH_BYTES = 256, MAX_BATCH_IDS = 100 };
/* How long after a delete its host's last report may take. */
#define LAST_REPORT_US (INT64_C(2) * 1000000)

typedef Paddock__V1__ListSandboxLogRequest log_request;

/* Of one that was created a moment ago, only the scheduler knows the tenant and the owner. */
static int find_own(const struct monitoring *service, const pd_caller *caller, const char *id,
                    struct monitored *found, pd_arena *arena, pd_error *err)
{
    if (records_find(&service->records, id, found, arena, err) < 0)
        return -1;
    if (found->owner && pd_text_equal(found->tenant_id, caller->tenant_id))
        return 0;
    const Paddock__Internal__V1__LocateSandboxResponse *located =
        monitoring_locate(service, id, arena, err);
    if (!located && err->code != PD_NOT_FOUND)
        return -1;
    if (!located || !pd_text_equal(located->tenant_id, caller->tenant_id))
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_SANDBOX_NOT_FOUND,
                              "there is no sandbox '%.64s'", id);
    found->owner = located->owner;
    return 0;
}

int monitoring_check_reader(const struct monitoring *service, const pd_caller *caller,
                            const char *id, struct monitored *found, pd_arena *arena, pd_error *err)
{
    if (find_own(service, caller, id, found, arena, err) < 0)
        return -1;
    if (pd_role_includes(caller->role, PD_ROLE(APPROVER)))
        return 0;
    return pd_owner_check(found->owner, caller->role, caller->owner, "sandbox", id, err);
}

static int check_times(const Google__Protobuf__Timestamp *start,
                       const Google__Protobuf__Timestamp *end, pd_error *err)
{
    if (start && end && pd_timestamp_us(start) > pd_timestamp_us(end))
        return pd_fail(err, PD_INVALID_ARGUMENT, "start_time is after end_time");
    return 0;
}

static int check_filters(const log_request *request, pd_error *err)
{
    for (size_t i = 0; i < request->n_sources; i++)
        if (request->sources[i] < PD_LOG_ENTRY_SOURCE(LIFECYCLE) ||
            request->sources[i] > PD_LOG_ENTRY_SOURCE(KERNEL))
            return pd_fail(err, PD_INVALID_ARGUMENT, "source %d is unknown",
                           (int)request->sources[i]);
    if ((unsigned)request->min_level > PD_LOG_ENTRY_LEVEL(ERROR))
        return pd_fail(err, PD_INVALID_ARGUMENT, "level %d is unknown", (int)request->min_level);
    if (strlen(request->contains) > MAX_SEARCH_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the text to search for has more than %d bytes",
                       MAX_SEARCH_BYTES);
    return check_times(request->start_time, request->end_time, err);
}

/* A token names its direction, since the other would skip just what was asked for. */
static const char *direction(bool newest_first)
{
    return newest_first ? "older" : "newer";
}

static int plan_page(const log_request *request, int64_t last_entry, struct log_page *page,
                     pd_error *err)
{
    pd_page given;
    if (pd_page_parse(request->page_size, request->page_token, &given, err) < 0)
        return -1;
    if (given.after_name && !pd_text_equal(given.after_name, direction(request->newest_first)))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "page_token is from a list in the other order; check newest_first");
    *page = (struct log_page){.size = given.size, .up_to = last_entry};
    if (!request->newest_first)
        page->above = given.after_time;
    else if (given.after_name)
        page->up_to = PD_MIN(last_entry, given.after_time - 1);
    return 0;
}

static int list_sandbox_log(pd_rpc_context *context, const log_request *request,
                            Paddock__V1__ListSandboxLogResponse *response, pd_error *err)
{
    const struct monitoring *service = context->user;
    int64_t now_us = pd_wall_us();
    struct monitored sandbox;
    struct log_page page;
    pd_caller caller;
    if (check_filters(request, err) < 0 || pd_caller_of(context, &caller, err) < 0 ||
        monitoring_check_reader(service, &caller, request->sandbox_id, &sandbox, context->arena,
                                err) < 0 ||
        plan_page(request, sandbox.last_entry, &page, err) < 0 ||
        records_read_log(&service->records, request, &page, context->arena, err) < 0)
        return -1;
    response->entries = page.entries;
    response->n_entries = page.count;
    if (page.has_more)
        response->next_page_token =
            pd_page_token(page.reached, direction(request->newest_first), context->arena);
    int64_t seen = page.has_more && !request->newest_first ? page.reached
                                                           : PD_MAX(sandbox.last_entry, page.above);
    response->follow_token = pd_page_token(seen, direction(false), context->arena);
    response->ended = sandbox.delete_us && now_us - sandbox.delete_us > LAST_REPORT_US;
    return 0;
}

static int list_sandbox_metrics(pd_rpc_context *context,
                                const Paddock__V1__ListSandboxMetricsRequest *request,
                                Paddock__V1__ListSandboxMetricsResponse *response, pd_error *err)
{
    const struct monitoring *service = context->user;
    struct monitored sandbox;
    pd_caller caller;
    if (pd_duration_ms(request->step) < 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "step is negative");
    if (check_times(request->start_time, request->end_time, err) < 0 ||
        pd_caller_of(context, &caller, err) < 0 ||
        find_own(service, &caller, request->sandbox_id, &sandbox, context->arena, err) < 0)
        return -1;
    response->metrics =
        records_read_samples(&service->records, request, &response->n_metrics, context->arena, err);
    return response->metrics ? 0 : -1;
}

static int batch_get_sandbox_metrics(pd_rpc_context *context,
                                     const Paddock__V1__BatchGetSandboxMetricsRequest *request,
                                     Paddock__V1__BatchGetSandboxMetricsResponse *response,
                                     pd_error *err)
{
    const struct monitoring *service = context->user;
    pd_caller caller;
    if (request->n_sandbox_ids > MAX_BATCH_IDS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "name at most %d sandboxes", MAX_BATCH_IDS);
    if (pd_caller_of(context, &caller, err) < 0)
        return -1;
    return records_read_latest(&service->records, caller.tenant_id, request, response,
                               context->arena, err);
}

void monitoring_serve_queries(struct monitoring *service, pd_rpc_server *server)
{
    static const pd_monitoring_service_handlers handlers = {
        .list_sandbox_log = list_sandbox_log,
        .list_sandbox_metrics = list_sandbox_metrics,
        .batch_get_sandbox_metrics = batch_get_sandbox_metrics,
    };
    pd_serve_monitoring_service(server, &handlers, service);
}
