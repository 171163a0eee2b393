/* Times in the control plane's queries and JSON. */
#pragma once

#include "common/http/url.h"
#include "common/json/json.h"
#include "common/message/time.h"

/* The unit of a Unix time, in microseconds. */
enum e2b_time_unit { E2B_MILLISECONDS = 1000, E2B_SECONDS = 1000000 };

/* The first and the last moment of the unit that a parameter names. Both are NULL without it. */
struct e2b_moment {
    Google__Protobuf__Timestamp *first;
    Google__Protobuf__Timestamp *last;
};

int e2b_read_moment(const pd_url_query *query, const char *name, enum e2b_time_unit unit,
                    pd_arena *arena, struct e2b_moment *moment, pd_error *err);

/* RFC 3339, or null for NULL. */
json_t *e2b_describe_time(const Google__Protobuf__Timestamp *time);
