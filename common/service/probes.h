/* What load balancers, Kubernetes and Prometheus ask of a service, over plain HTTP. */
#pragma once

#include "common/http/server.h"
#include "common/service/service.h"

/* Takes the exchange and returns true if it is for /healthz or /readyz. */
bool pd_probes_answer(pd_readiness *readiness, pd_http_exchange *exchange);

/* A server for those two and for /metrics. `service` must outlast it. */
pd_http_server *pd_probes_listen(pd_service *service, const char *address, pd_error *err);
