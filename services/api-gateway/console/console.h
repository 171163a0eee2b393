/* Serves the web console's files, which are part of the program. */
#pragma once

#include "common/http/exchange.h"
#include "services/api-gateway/dispatch/port_url.h"

/* Takes the exchange and is true, if it is for the console. A sandbox's name never has one. */
bool console_handle(const struct port_domain *domain, pd_http_exchange *exchange);
