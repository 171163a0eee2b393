/* The queries for a sandbox's log as native requests, and its entries as E2B's JSON. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "paddock/v1/monitoring.pb-c.h"

struct e2b_log_query {
    Paddock__V1__ListSandboxLogRequest request;
    size_t limit; /* unlike a page's size, it can be 0 */
    bool v2;
};

/* Fills `asked`, but for the sandbox's id, from `arena`. */
int e2b_read_log_query(const pd_url_query *query, bool v2, pd_arena *arena,
                       struct e2b_log_query *asked, pd_error *err);

/* The entries are put in the order of their times, since clients go on from the last one's. */
json_t *e2b_describe_log(const struct e2b_log_query *asked,
                         const Paddock__V1__ListSandboxLogResponse *page);
