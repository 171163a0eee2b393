/* Between the steps of a proxy's holds and the governor's HoldingService. */
#pragma once

#include "common/message/method.h"
#include "paddock/internal/v1/proxy.pb-c.h"

/* The call that a step asks for, and its request; NULL if it is none that the gateway knows. */
const pd_method *hold_step_call(const Paddock__Internal__V1__ProxyToGateway__HoldStep *step,
                                const ProtobufCMessage **request);

/* `method` may be NULL. */
bool is_hold_call(const pd_method *method);

/* It borrows `response`. */
Paddock__Internal__V1__GatewayToProxy__HoldAnswer hold_answer_from(const pd_method *method,
                                                                   const void *response);
