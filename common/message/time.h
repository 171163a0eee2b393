/* protobuf's Timestamp and Duration. */
#pragma once

#include "common/base/arena.h"
#include "google/protobuf/duration.pb-c.h"
#include "google/protobuf/timestamp.pb-c.h"

#define PD_MIN_TIMESTAMP_SECONDS INT64_C(-62135596800)
#define PD_MAX_TIMESTAMP_SECONDS INT64_C(253402300799)
#define PD_MAX_DURATION_SECONDS INT64_C(315576000000)

Google__Protobuf__Timestamp *pd_timestamp_new(pd_arena *arena, int64_t unix_us);
/* Microseconds since the Unix epoch, held within the years 1 to 9999. NULL gives 0. */
int64_t pd_timestamp_us(const Google__Protobuf__Timestamp *timestamp);

Google__Protobuf__Duration *pd_duration_new(pd_arena *arena, int64_t milliseconds);
/* Rounded up, and held within 10,000 years either way. NULL gives 0. */
int64_t pd_duration_ms(const Google__Protobuf__Duration *duration);
