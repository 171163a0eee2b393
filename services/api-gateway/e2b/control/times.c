#include "services/api-gateway/e2b/control/times.h"

#include "services/api-gateway/e2b/control/query.h"

int e2b_read_moment(const pd_url_query *query, const char *name, enum e2b_time_unit unit,
                    pd_arena *arena, struct e2b_moment *moment, pd_error *err)
{
    *moment = (struct e2b_moment){0};
    if (!pd_url_query_get(query, name))
        return 0;
    uint64_t units = 0;
    if (e2b_read_number(query, name, PD_MAX_TIMESTAMP_SECONDS * E2B_SECONDS / unit, &units, err) <
        0)
        return -1;
    moment->first = pd_timestamp_new(arena, (int64_t)units * unit);
    moment->last = pd_timestamp_new(arena, (int64_t)(units + 1) * unit - 1);
    return 0;
}

json_t *e2b_describe_time(const Google__Protobuf__Timestamp *time)
{
    return time ? pd_json_from_message(&time->base, 0) : json_null();
}
