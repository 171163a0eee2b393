#include "services/api-gateway/e2b/control/monitoring.h"

#include "common/base/text.h"
#include "paddock/v1/monitoring.methods.h"
#include "services/api-gateway/e2b/control/log_forms.h"
#include "services/api-gateway/e2b/control/metric_forms.h"

static void reply_metrics(struct e2b_call *call, const void *response)
{
    const Paddock__V1__ListSandboxMetricsResponse *series = response;
    json_t *samples = json_array();
    for (size_t i = 0; i < series->n_metrics; i++)
        json_array_append_new(samples, e2b_describe_sample(series->metrics[i]));
    e2b_reply(call, 200, samples);
}

static int get_metrics(struct e2b_call *call, pd_error *err)
{
    Paddock__V1__ListSandboxMetricsRequest request =
        PADDOCK__V1__LIST_SANDBOX_METRICS_REQUEST__INIT;
    request.sandbox_id = call->id;
    if (e2b_read_metrics_query(&call->query, call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_list_sandbox_metrics, &request.base, reply_metrics);
    return 0;
}

static void reply_latest(struct e2b_call *call, const void *response)
{
    const Paddock__V1__BatchGetSandboxMetricsResponse *latest = response;
    json_t *samples = json_object();
    for (size_t i = 0; i < latest->n_metrics; i++)
        json_object_set_new(samples, latest->metrics[i]->key,
                            e2b_describe_sample(latest->metrics[i]->value));
    e2b_reply(call, 200, json_pack("{so}", "sandboxes", samples));
}

static int get_latest_metrics(struct e2b_call *call, pd_error *err)
{
    Paddock__V1__BatchGetSandboxMetricsRequest request =
        PADDOCK__V1__BATCH_GET_SANDBOX_METRICS_REQUEST__INIT;
    if (e2b_read_latest_query(&call->query, call->arena, &request, err) < 0)
        return -1;
    e2b_ask(call, &pd_method_batch_get_sandbox_metrics, &request.base, reply_latest);
    return 0;
}

static void reply_log(struct e2b_call *call, const void *response)
{
    e2b_reply(call, 200, e2b_describe_log(call->kept, response));
}

static int get_log(struct e2b_call *call, pd_error *err)
{
    struct e2b_log_query *asked = call->kept = pd_arena_new(call->arena, struct e2b_log_query);
    bool v2 = pd_text_after(call->exchange->path, "/v2/");
    if (e2b_read_log_query(&call->query, v2, call->arena, asked, err) < 0)
        return -1;
    asked->request.sandbox_id = call->id;
    e2b_ask(call, &pd_method_list_sandbox_log, &asked->request.base, reply_log);
    return 0;
}

const struct e2b_route e2b_monitoring_routes[] = {
    {"GET", "/sandboxes/metrics", .serve = get_latest_metrics},
    {"GET", "/sandboxes/?*/logs", .serve = get_log},
    {"GET", "/sandboxes/?*/metrics", .serve = get_metrics},
    {NULL},
};
