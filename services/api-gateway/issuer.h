/* The two documents by which anyone can verify the identity tokens of a tenant's sandboxes. */
#pragma once

#include "common/http/exchange.h"
#include "services/api-gateway/dispatch/dispatcher.h"

/* Takes the exchange and is true, if its path is below PD_ISSUER_PATH. */
bool issuer_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange);
