/* Hands each HTTP request to the adapter for its path. */
#pragma once

#include "common/http/exchange.h"
#include "services/api-gateway/dispatch/dispatcher.h"

struct router {
    struct dispatcher *dispatcher;
};

/* A pd_http_handler whose `user` is a struct router. */
void router_handle(void *user, pd_http_exchange *exchange);
