/* A request's head, as an approver is shown it. */
#pragma once

#include "common/http/exchange.h"
#include "paddock/v1/approvals.pb-c.h"

/* It has every header that will go on to the server, and two heads that differ never look alike. */
Paddock__V1__HeldRequest *held_head(const pd_http_exchange *exchange, const char *authority,
                                    pd_arena *arena);
