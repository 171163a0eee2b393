/* Hands each HTTP request to the adapter for its path. */
#pragma once

#include "common/http/exchange.h"
#include "services/api-gateway/dispatch/dispatcher.h"

/* A pd_http_handler whose `user` is the dispatcher. */
void router_handle(void *user, pd_http_exchange *exchange);
