/* One proxy's connections to its sandboxes' MCP endpoint. Each is a socket whose bytes are passed,
 * unread, to and from the tool-gateway. Only this process says which sandbox they are from. */
#pragma once

#include "services/egress-gateway/supervisor/attachment.h"
#include "services/egress-gateway/supervisor/proxy_process.h"

#define MAX_TOOL_LINES 512
#define MAX_TOOL_LINES_OF_SANDBOX 64

typedef struct tool_lines tool_lines;

/* `gateway` is NULL if the host knows no tool-gateway. `sandboxes` is the tenant's, by id. */
tool_lines *tool_lines_new(pd_rpc_channel *gateway, proxy_process *proxy, const pd_map *sandboxes);
/* Cuts them all. Accepts NULL. */
void tool_lines_free(tool_lines *self);

/* Answers the proxy's OpenTools, with a socket once the tool-gateway has taken the call. */
void tool_lines_open(tool_lines *self, const from_proxy *question);
