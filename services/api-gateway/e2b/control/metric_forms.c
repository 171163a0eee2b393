#include "services/api-gateway/e2b/control/metric_forms.h"

#include "services/api-gateway/e2b/control/query.h"
#include "services/api-gateway/e2b/control/times.h"

int e2b_read_metrics_query(const pd_url_query *query, pd_arena *arena,
                           Paddock__V1__ListSandboxMetricsRequest *request, pd_error *err)
{
    struct e2b_moment start;
    struct e2b_moment end;
    if (e2b_check_query(query, (const char *[]){"start", "end", NULL}, err) < 0 ||
        e2b_read_moment(query, "start", E2B_SECONDS, arena, &start, err) < 0 ||
        e2b_read_moment(query, "end", E2B_SECONDS, arena, &end, err) < 0)
        return -1;
    request->start_time = start.first;
    request->end_time = end.last;
    return 0;
}

int e2b_read_latest_query(const pd_url_query *query, pd_arena *arena,
                          Paddock__V1__BatchGetSandboxMetricsRequest *request, pd_error *err)
{
    if (e2b_check_query(query, (const char *[]){"sandbox_ids", NULL}, err) < 0)
        return -1;
    request->sandbox_ids = e2b_read_words(query, "sandbox_ids", arena, &request->n_sandbox_ids);
    if (!request->sandbox_ids)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "sandbox_ids is missing; give the ids with commas between them");
    return 0;
}

json_t *e2b_describe_sample(const Paddock__V1__SandboxMetrics *sample)
{
    Google__Protobuf__Timestamp time = GOOGLE__PROTOBUF__TIMESTAMP__INIT;
    time.seconds = pd_timestamp_us(sample->time) / E2B_SECONDS;
    /* E2B's CLI prints every digit. */
    double percent = (double)(int64_t)(sample->cpu_percent * 100 + 0.5) / 100;

    json_t *object = json_object();
    json_object_set_new(object, "timestamp", e2b_describe_time(&time));
    json_object_set_new(object, "timestampUnix", json_integer(time.seconds));
    json_object_set_new(object, "cpuCount", json_integer(sample->vcpus));
    json_object_set_new(object, "cpuUsedPct", json_real(percent));
    json_object_set_new(object, "memUsed", json_integer((json_int_t)sample->memory_used_bytes));
    json_object_set_new(object, "memCache", json_integer((json_int_t)sample->memory_cache_bytes));
    json_object_set_new(object, "memTotal", json_integer((json_int_t)sample->memory_total_bytes));
    json_object_set_new(object, "diskUsed", json_integer((json_int_t)sample->disk_used_bytes));
    json_object_set_new(object, "diskTotal", json_integer((json_int_t)sample->disk_total_bytes));
    return object;
}
