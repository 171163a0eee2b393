/* Paddock's own MCP tools. Each is a few calls of the public API, so it can do what its key can,
 * and is limited and audited as they are. The CLI serves them on stdio, and the api-gateway by
 * HTTP.
 */
#pragma once

#include "common/mcp/server.h"
#include "common/message/method.h"
#include "common/stream/stream.h"
#include "paddock/v1/sandboxes.pb-c.h"

/* It is the `user` of the server's handlers, and must outlast their requests. */
typedef struct pd_toolbox {
    /* Starts a call with the client's key. */
    pd_stream *(*open)(void *user, const pd_method *method);
    void *user;
    /* What every new sandbox starts with, or NULL. With a policy, the model cannot choose one. */
    const Paddock__V1__CreateSandboxRequest *preset;
    size_t open_count; /* calls of tools that have not ended */
} pd_toolbox;

extern const pd_mcp_server pd_toolbox_server;
