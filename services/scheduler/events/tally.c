#include "services/scheduler/events/tally.h"

#include "common/base/metrics.h"
#include "common/message/enum.h"
#include "common/message/message.h"
#include "paddock/v1/sandboxes.pb-c.h"

static pd_metric events = {
    "paddock_sandbox_events_total", PD_COUNTER, "Sandboxes' events that were sent.", {"type"}};

static void count(int type, int amount)
{
    pd_enum_word word = pd_enum_word_of(&paddock__v1__event_type__descriptor, type);
    pd_metric_add(&events, PD_LABELS(word.text), amount);
}

void tally_start(void)
{
    const ProtobufCEnumDescriptor *types = &paddock__v1__event_type__descriptor;
    for (size_t i = 0; i < types->n_values; i++)
        if (types->values[i].value != 0)
            count(types->values[i].value, 0);
}

void tally_event(const void *payload, size_t length)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__Event *event;
    if (pd_message_decode(&paddock__v1__event__descriptor, payload, length, &arena, &event, NULL) ==
        0)
        count((int)event->type, 1);
}
