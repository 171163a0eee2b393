/* Connections to a sandbox's MCP endpoint. They are not dialled: the gateway hands them over. */
#pragma once

#include "common/http/client.h"
#include "services/egress-gateway/base/sandbox.h"

/* Has a client with these options connect there. */
void tool_line_use(pd_http_client_options *options, sandbox *owner);
