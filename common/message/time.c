#include "common/message/time.h"

#include "common/message/message.h"

Google__Protobuf__Timestamp *pd_timestamp_new(pd_arena *arena, int64_t unix_us)
{
    Google__Protobuf__Timestamp *timestamp =
        pd_message_new(arena, &google__protobuf__timestamp__descriptor);
    int64_t fraction = (unix_us % 1000000 + 1000000) % 1000000;
    timestamp->seconds = (unix_us - fraction) / 1000000;
    timestamp->nanos = (int32_t)fraction * 1000;
    return timestamp;
}

int64_t pd_timestamp_us(const Google__Protobuf__Timestamp *timestamp)
{
    if (!timestamp)
        return 0;
    return PD_CLAMP(timestamp->seconds, PD_MIN_TIMESTAMP_SECONDS, PD_MAX_TIMESTAMP_SECONDS) *
               1000000 +
           PD_CLAMP(timestamp->nanos, 0, 999999999) / 1000;
}

Google__Protobuf__Duration *pd_duration_new(pd_arena *arena, int64_t milliseconds)
{
    Google__Protobuf__Duration *duration =
        pd_message_new(arena, &google__protobuf__duration__descriptor);
    duration->seconds = milliseconds / 1000;
    duration->nanos = (int32_t)(milliseconds % 1000) * 1000000;
    return duration;
}

int64_t pd_duration_ms(const Google__Protobuf__Duration *duration)
{
    if (!duration)
        return 0;
    return PD_CLAMP(duration->seconds, -PD_MAX_DURATION_SECONDS, PD_MAX_DURATION_SECONDS) * 1000 +
           duration->nanos / 1000000 + (duration->nanos % 1000000 > 0);
}
