/* The queries for metrics as native requests, and samples as E2B's JSON. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "paddock/v1/monitoring.pb-c.h"

/* Both fill `request`, which is initialised, from `arena`. */
int e2b_read_metrics_query(const pd_url_query *query, pd_arena *arena,
                           Paddock__V1__ListSandboxMetricsRequest *request, pd_error *err);
int e2b_read_latest_query(const pd_url_query *query, pd_arena *arena,
                          Paddock__V1__BatchGetSandboxMetricsRequest *request, pd_error *err);

/* Its time is in whole seconds, as a query's bounds are, so that it is always within them. */
json_t *e2b_describe_sample(const Paddock__V1__SandboxMetrics *sample);
