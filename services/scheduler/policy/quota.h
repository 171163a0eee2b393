/* Requests about quotas and usage. Postgres and the store enforce the quotas themselves. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/quotas.pb-c.h"

typedef Google__Protobuf__UInt64Value quota_limit;

#define QUOTA_LIMITS 5

/* Where the quota has its limit with this index, in the order of its fields. */
quota_limit **quota_slot(Paddock__V1__Quota *quota, size_t index);

/* Changes `quota` as the request says. It then borrows from that. */
int quota_update(Paddock__V1__Quota *quota, const Paddock__V1__UpdateQuotaRequest *request,
                 pd_error *err);

struct usage_range {
    int64_t start_time;
    int64_t end_time;
    const char *period; /* "hour", "day" or "month"; NULL for the whole range */
};

int quota_check_range(const Paddock__V1__ListUsageRequest *request, int64_t now,
                      struct usage_range *range, pd_error *err);
