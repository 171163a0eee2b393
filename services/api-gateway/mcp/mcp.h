/* Paddock as an MCP server, over streamable HTTP. */
#pragma once

#include "common/http/exchange.h"
#include "services/api-gateway/dispatch/dispatcher.h"

#define MCP_PATH "/mcp"

/* Takes the exchange. */
void mcp_handle(struct dispatcher *dispatcher, pd_http_exchange *exchange);
