/* The proxy for https://<port>-<sandbox id>.<domain>, and for E2B's routing headers. */
#pragma once

#include "common/http/exchange.h"
#include "services/api-gateway/dispatch/dispatcher.h"

/* Takes the exchange if it is for a port, and says whether it was. */
bool ports_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange);
