/* The MCP Registry's `server.json`. It is pure. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/tools.pb-c.h"

/* The settings that the request comes to, or NULL. */
Paddock__V1__ToolServer *server_json_convert(const Paddock__V1__ConvertServerJsonRequest *request,
                                             pd_arena *arena, pd_error *err);
