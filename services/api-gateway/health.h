/* Health checks. They say that this gateway answers, and nothing of the services behind it. */
#pragma once

#include "common/http/exchange.h"

/* Takes the callee's end of a call of grpc.health.v1.Health/Check. */
void health_serve_check(pd_stream *stream);

void health_serve_plain(pd_http_exchange *exchange);
