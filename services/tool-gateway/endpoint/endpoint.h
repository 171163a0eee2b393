/* The sandboxes' MCP endpoint. */
#pragma once

#include "common/rpc/server.h"
#include "services/tool-gateway/gateway.h"

typedef struct endpoint endpoint;

/* Adds ReachTools to the server. */
endpoint *endpoint_new(struct gateway *gateway, pd_rpc_server *server);
/* For pd_service.drain: calls that wait for an approval are withdrawn, and each connection closes
 * once its requests are answered. */
void endpoint_drain(void *user);
/* After the server, once the gateway is stopping. It turns the loop until all work has ended. */
void endpoint_free(endpoint *self);
