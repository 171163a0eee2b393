/* E2B's option `mcp`. Its SDKs then run the template's `mcp-gateway`, which in the base template
 * opens the sandbox's MCP endpoint on the port where they expect it. */
#pragma once

#include "common/json/json.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* Lets the request's policy call the servers that `mcp` names, and puts the base template in place
 * of E2B's own for it. `mcp` may be NULL. */
void e2b_read_mcp(json_t *mcp, pd_arena *arena, Paddock__V1__CreateSandboxRequest *request);
