/* Signing in at a provider with a browser, which may be on another machine (RFC 8628). */
#pragma once

#include "common/base/arena.h"

typedef struct device_flow {
    const char *issuer;
    const char *client_id;
    const char *scopes; /* NULL for the usual ones */
} device_flow;

/* Says on stderr where to go, waits until the user has been there, and gives the ID token. */
const char *device_flow_run(const device_flow *flow, pd_arena *arena, pd_error *err);
