/* The gateway's own answers, written for whoever works in the sandbox. */
#pragma once

#include "common/http/exchange.h"

/* The status for a request that ends with `code`, or `otherwise` if the sandbox is not the cause.
 */
int refusal_status(pd_code code, int otherwise);

/* Responds and finishes: in plain text, or in gRPC's or git's way to a request of theirs. */
void refusal_send(pd_http_exchange *exchange, int status, const char *why);
