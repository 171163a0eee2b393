/* The connections to the outside that serve one connection from a guest. */
#pragma once

#include "common/http/client.h"
#include "services/egress-gateway/base/dialer.h"

/* As many as an HTTP/2 guest may have requests, since the server may speak only HTTP/1.1. */
#define UPSTREAM_MAX_CONNECTIONS 100

typedef struct upstream {
    pd_http_client *client;
    sandbox *owner;
    dial_target target;
    /* Of the last dial that failed, for the log. */
    char *refusing_rule;
    uint32_t failed_address;
} upstream;

/* Copies `target`. Without TLS, its `offer_http2` means that the server is known to speak that.
 * See pd_http_client_options for `spare_window`. */
upstream *upstream_new(sandbox *owner, const dial_target *target, size_t *spare_window);
/* After all its calls. Accepts NULL. */
void upstream_free(upstream *server);
