#include "common/rpc/open_call.h"

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log_record.h"
#include "common/base/metrics.h"
#include "common/base/text.h"

static pd_metric ended = {
    "paddock_calls_total", PD_COUNTER, "Calls that were served.", {"method", "code"}};
static pd_metric durations = {
    "paddock_call_duration_seconds", PD_HISTOGRAM, "How long unary calls took.", {"method"}};
static pd_metric in_progress = {
    "paddock_open_calls", PD_GAUGE, "Calls that are being served.", {"kind"}};

static pd_logged_calls logged = PD_LOG_FAILED_CALLS;
static pd_monitor monitor = {PTHREAD_MUTEX_INITIALIZER};
static pd_list calls = {&calls, &calls};

static bool is_unary(const pd_open_call *call)
{
    return !call->method->client_streams && !call->method->server_streams;
}

static void count_open(const pd_open_call *call, int change)
{
    pd_metric_add(&in_progress, PD_LABELS(is_unary(call) ? "unary" : "stream"), change);
}

void pd_open_call_begin(pd_open_call *call, const pd_method *method)
{
    *call = (pd_open_call){
        .method = method, .start_us = pd_monotonic_us(), .request_id = *pd_request_id_current()};
    count_open(call, 1);
    PD_LOCK(&monitor);
    pd_list_append(&calls, &call->link);
}

bool pd_code_is_fault(pd_code code)
{
    return code == PD_UNKNOWN || code == PD_INTERNAL || code == PD_UNAVAILABLE ||
           code == PD_DATA_LOSS || code == PD_DEADLINE_EXCEEDED;
}

/* A refusal's message quotes the request, which is the tenant's business. */
static void write_record(const pd_open_call *call, const pd_error *status, double seconds)
{
    bool fault = pd_code_is_fault(status->code);
    if (!*call->request_id.text || logged < (fault ? PD_LOG_FAILED_CALLS : PD_LOG_ALL_CALLS))
        return;
    char duration[32];
    pd_text_format(duration, sizeof duration, "%.3f", seconds);
    PD_REQUEST_SCOPE(&call->request_id);
    pd_log_record(fault ? PD_LOG_WARN : PD_LOG_INFO, "call",
                  (pd_log_field[]){{"method", call->method->name},
                                   {"status", pd_code_name(status->code)},
                                   {"reason", status->reason},
                                   {"seconds", duration},
                                   {"cause", fault ? status->message : NULL},
                                   {0}});
}

void pd_open_call_end(pd_open_call *call, const pd_error *status)
{
    if (!call->method)
        return;
    double seconds = (double)(pd_monotonic_us() - call->start_us) / 1e6;
    write_record(call, status, seconds);
    count_open(call, -1);
    pd_metric_add(&ended, PD_LABELS(call->method->name, pd_code_name(status->code)), 1);
    if (is_unary(call))
        pd_metric_observe(&durations, PD_LABELS(call->method->name), seconds);
    PD_LOCK(&monitor);
    pd_list_remove(&call->link);
}

void pd_open_calls_log(pd_logged_calls which)
{
    logged = which;
}

size_t pd_open_calls_worth_waiting_for(int64_t patience_ms)
{
    int64_t young_us = pd_monotonic_us() - patience_ms * 1000;
    size_t count = 0;
    PD_LOCK(&monitor);
    PD_LIST_EACH (node, &calls) {
        const pd_open_call *call = PD_CONTAINER(node, pd_open_call, link);
        count += is_unary(call) || call->start_us > young_us;
    }
    return count;
}
