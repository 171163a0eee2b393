#include "services/scheduler/policy/budget.h"

#include "common/message/time.h"
#include "services/scheduler/policy/sandbox.h"

#define MAX_COMPUTE_YEARS 1000
#define MAX_COMPUTE_MS (MAX_COMPUTE_YEARS * (365 * (24 * US_PER_HOUR)) / US_PER_MS)

static const ProtobufCMessageDescriptor *const descriptor = &paddock__v1__budget__descriptor;
static const Paddock__V1__Budget no_limits = PADDOCK__V1__BUDGET__INIT;

/* Every field is a message, which is absent where there is no limit. */
static ProtobufCMessage **slot_of(const Paddock__V1__Budget *budget, size_t index)
{
    return (ProtobufCMessage **)((char *)budget + descriptor->fields[index].offset);
}

static uint64_t limit_at(const Paddock__V1__Budget *budget, size_t index)
{
    const ProtobufCMessage *limit = *slot_of(budget, index);
    if (!limit)
        return PD_NO_LIMIT;
    if (limit->descriptor == &google__protobuf__duration__descriptor)
        return (uint64_t)pd_duration_ms((const Google__Protobuf__Duration *)limit);
    return ((const Google__Protobuf__UInt64Value *)limit)->value;
}

bool budget_may_loosen(const pd_caller *caller)
{
    return pd_role_includes(caller->role, PD_ROLE(APPROVER));
}

bool budget_is_set(const Paddock__V1__Budget *budget)
{
    for (size_t i = 0; budget && i < descriptor->n_fields; i++)
        if (*slot_of(budget, i))
            return true;
    return false;
}

int budget_check(const Paddock__V1__Budget *budget, pd_error *err)
{
    if (!budget)
        return 0;
    int64_t compute_ms = pd_duration_ms(budget->compute_time);
    if (compute_ms < 0 || compute_ms > MAX_COMPUTE_MS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "budget.compute_time must be from 0 to %d years",
                       MAX_COMPUTE_YEARS);
    for (size_t i = 0; i < descriptor->n_fields; i++)
        if (*slot_of(budget, i) && limit_at(budget, i) > PD_MAX_AMOUNT)
            return pd_fail(err, PD_INVALID_ARGUMENT,
                           "budget.%s is above 2^53; leave it out to have no limit",
                           descriptor->fields[i].name);
    return 0;
}

static int lift(Paddock__V1__Budget *budget, const Paddock__V1__Budget *given, const char *name,
                pd_error *err)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(descriptor, name);
    if (!field)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "lift: '%.40s' is not one of requests, sent_bytes, received_bytes, "
                       "secret_uses and compute_time",
                       name);
    size_t index = (size_t)(field - descriptor->fields);
    if (*slot_of(given, index))
        return pd_fail(err, PD_INVALID_ARGUMENT, "%s is both set and lifted", name);
    *slot_of(budget, index) = NULL;
    return 0;
}

static int check_tightens(const Paddock__V1__Budget *before, const Paddock__V1__Budget *after,
                          pd_error *err)
{
    for (size_t i = 0; i < descriptor->n_fields; i++)
        if (limit_at(after, i) > limit_at(before, i))
            return pd_fail(err, PD_PERMISSION_DENIED,
                           "raising or lifting the budget of %s takes an approver's or an admin's "
                           "key; this one can only lower it",
                           descriptor->fields[i].name);
    return 0;
}

int budget_update(Paddock__V1__Budget *budget, const Paddock__V1__UpdateBudgetRequest *request,
                  const pd_caller *caller, pd_error *err)
{
    const Paddock__V1__Budget *given = request->budget ? request->budget : &no_limits;
    if (!budget_is_set(given) && request->n_lift == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT, "name a limit to set or to lift");
    if (budget_check(given, err) < 0)
        return -1;
    const Paddock__V1__Budget before = *budget;
    for (size_t i = 0; i < descriptor->n_fields; i++)
        if (*slot_of(given, i))
            *slot_of(budget, i) = *slot_of(given, i);
    for (size_t i = 0; i < request->n_lift; i++)
        if (lift(budget, given, request->lift[i], err) < 0)
            return -1;
    return budget_may_loosen(caller) ? 0 : check_tightens(&before, budget, err);
}

int budget_check_compute(const Paddock__V1__Budget *budget, int64_t compute_us, pd_error *err)
{
    if (!budget || !budget->compute_time)
        return 0;
    int64_t limit_ms = pd_duration_ms(budget->compute_time);
    if (compute_us < limit_ms * US_PER_MS)
        return 0;
    pd_autofree char *what = pd_format("%.15g vCPU seconds", (double)limit_ms / 1000);
    return pd_budget_fail_spent(what, err);
}
