/* gRPC's health check. It says that this gateway takes calls, and nothing of the services behind
 * it: commands and ports go on without those. */
#pragma once

#include "common/service/readiness.h"
#include "common/stream/stream.h"

/* Takes the callee's end of a call of grpc.health.v1.Health/Check. */
void health_serve_check(pd_readiness *readiness, pd_stream *stream);
