/* What the parts of the tool-gateway share. Any thread may use all of it. */
#pragma once

#include "common/db/db.h"
#include "common/rpc/client.h"
#include "common/service/service.h"
#include "common/web/web.h"
#include "services/tool-gateway/shelf.h"
#include "services/tool-gateway/tally.h"

struct peer {
    const char *name;
    pd_rpc_channel *channel;
};

struct gateway {
    const pd_service *service;
    const char *replica; /* tells it from the others, and is the same after a restart */
    pd_db *db;
    pd_web *web;
    struct peer scheduler, broker, governor;
    shelf *catalogues;
    shelf *links;
    tally *work;           /* calls and other work in progress, by tenant and by sandbox */
    _Atomic bool draining; /* it takes no more requests, and holds none */
    _Atomic bool stopping; /* the grace is over too */
};

/* For pd_rpc_options.still_wanted. */
bool gateway_goes_on(void *user);

/* A unary call that ends early if the gateway stops. A failure to reach the peer is told without
 * its address, as sandboxes read these errors. `timeout_ms` may be 0, for a short call. */
int gateway_ask(struct gateway *gateway, struct peer peer, const pd_method *method,
                int64_t timeout_ms, const void *request, pd_arena *arena, void *response,
                pd_error *err);
