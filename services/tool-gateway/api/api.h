#pragma once

#include "common/rpc/server.h"
#include "services/tool-gateway/gateway.h"

/* Adds ToolService, and the erasure of tenants. */
void api_serve(struct gateway *gateway, pd_rpc_server *server);
