#include "services/scheduler/policy/quota.h"

#include <time.h>

#include "common/message/time.h"
#include "services/scheduler/policy/sandbox.h"

/* JSON's numbers are exact up to here. */
#define MAX_LIMIT (UINT64_C(1) << 53)
#define MAX_CALLS_PER_SECOND 1000000

static const ProtobufCMessageDescriptor *const descriptor = &paddock__v1__quota__descriptor;

quota_limit **quota_slot(Paddock__V1__Quota *quota, size_t index)
{
    pd_assert(descriptor->n_fields == QUOTA_LIMITS && index < QUOTA_LIMITS);
    return (quota_limit **)((char *)quota + descriptor->fields[index].offset);
}

static int lift(Paddock__V1__Quota *quota, Paddock__V1__Quota *given, const char *name,
                pd_error *err)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(descriptor, name);
    if (!field)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "lift: '%.40s' is not one of sandboxes, vcpus, memory_mib, stored_bytes and "
                       "calls_per_second",
                       name);
    size_t index = (size_t)(field - descriptor->fields);
    if (*quota_slot(given, index))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is both set and lifted", name);
    *quota_slot(quota, index) = NULL;
    return 0;
}

int quota_update(Paddock__V1__Quota *quota, const Paddock__V1__UpdateQuotaRequest *request,
                 pd_error *err)
{
    Paddock__V1__Quota *given =
        request->quota ? request->quota : &(Paddock__V1__Quota)PADDOCK__V1__QUOTA__INIT;
    const quota_limit *rate = given->calls_per_second;
    if (rate && (rate->value < 1 || rate->value > MAX_CALLS_PER_SECOND))
        return pd_fail(err, PD_INVALID_ARGUMENT, "calls_per_second must be from 1 to %d",
                       MAX_CALLS_PER_SECOND);
    for (size_t i = 0; i < QUOTA_LIMITS; i++) {
        quota_limit *limit = *quota_slot(given, i);
        if (limit && limit->value > MAX_LIMIT)
            return pd_fail(err, PD_INVALID_ARGUMENT, "%s is too large; lift it to have no limit",
                           descriptor->fields[i].name);
        if (limit)
            *quota_slot(quota, i) = limit;
    }
    for (size_t i = 0; i < request->n_lift; i++)
        if (lift(quota, given, request->lift[i], err) < 0)
            return -1;
    return 0;
}

static int64_t start_of_month(int64_t now)
{
    struct tm date;
    gmtime_r(&(time_t){now / US_PER_SECOND}, &date);
    return timegm(&(struct tm){.tm_year = date.tm_year, .tm_mon = date.tm_mon, .tm_mday = 1}) *
           US_PER_SECOND;
}

/* Never 0, which would stand for no time at all. */
static int64_t start_of_hour(const Google__Protobuf__Timestamp *time)
{
    return PD_MAX(pd_timestamp_us(time) / US_PER_HOUR, 1) * US_PER_HOUR;
}

int quota_check_range(const Paddock__V1__ListUsageRequest *request, int64_t now,
                      struct usage_range *range, pd_error *err)
{
    static const char *const periods[] = {NULL, "hour", "day", "month"};
    if ((size_t)request->period >= PD_COUNT(periods))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%d is no period", (int)request->period);
    *range = (struct usage_range){
        request->start_time ? start_of_hour(request->start_time) : start_of_month(now),
        request->end_time ? start_of_hour(request->end_time) : now, periods[request->period]};
    if (range->start_time > range->end_time)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the range starts after its end; by default it is from the start of this "
                       "month until now");
    range->end_time = PD_MIN(range->end_time, now);
    return 0;
}
