#include "services/egress-gateway/supervisor/hold_steps.h"

#include "common/base/memory.h"
#include "paddock/internal/v1/holding.methods.h"

#define STEP(name) PADDOCK__INTERNAL__V1__PROXY_TO_GATEWAY__HOLD_STEP__STEP_##name

static const pd_method *const calls[] = {
    [STEP(OPEN)] = &pd_method_open_hold,   [STEP(EXTEND)] = &pd_method_extend_hold,
    [STEP(POLL)] = &pd_method_poll_hold,   [STEP(READ)] = &pd_method_read_hold,
    [STEP(CLOSE)] = &pd_method_close_hold,
};

const pd_method *hold_step_call(const Paddock__Internal__V1__ProxyToGateway__HoldStep *step,
                                const ProtobufCMessage **request)
{
    /* The members of a oneof share their place, and each message begins with its base. */
    *request = (const ProtobufCMessage *)step->open;
    return (size_t)step->step_case < PD_COUNT(calls) ? calls[step->step_case] : NULL;
}

bool is_hold_call(const pd_method *method)
{
    for (size_t i = 0; method && i < PD_COUNT(calls); i++)
        if (calls[i] == method)
            return true;
    return false;
}

Paddock__Internal__V1__GatewayToProxy__HoldAnswer hold_answer_from(const pd_method *method,
                                                                   const void *response)
{
    Paddock__Internal__V1__GatewayToProxy__HoldAnswer answer =
        PADDOCK__INTERNAL__V1__GATEWAY_TO_PROXY__HOLD_ANSWER__INIT;
    answer.poll = method == &pd_method_poll_hold ? (void *)response : NULL;
    answer.read = method == &pd_method_read_hold ? (void *)response : NULL;
    return answer;
}
