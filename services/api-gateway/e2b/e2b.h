/* The E2B adapter: serves E2B's SDKs by translating their requests onto paddock.v1.
 *
 * E2B has a control plane (control/), and in each sandbox a daemon, envd, which has Connect
 * calls (envd/rpc.h) and a route for files (envd/transfer.h). The adapter keeps nothing between
 * requests. */
#pragma once

#include "common/http/exchange.h"
#include "services/api-gateway/dispatch/dispatcher.h"

/* Takes the exchange. A route that is not E2B's is answered with 404. */
void e2b_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange);
