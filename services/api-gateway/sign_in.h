/* The two calls that a browser makes before it has a key. */
#pragma once

#include "common/http/exchange.h"
#include "services/api-gateway/dispatch/dispatcher.h"

/* Takes the exchange and is true, if its path is one of theirs. */
bool sign_in_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange);
