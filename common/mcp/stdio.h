/* Serving MCP over a pair of byte streams, with one message on each line. */
#pragma once

#include "common/mcp/server.h"

#define PD_MCP_MAX_OPEN_REQUESTS 256

typedef struct pd_mcp_stdio pd_mcp_stdio;

/* Gets one whole line, with its newline. It must not call back into the connection. */
typedef void pd_mcp_writer(void *user, const void *line, size_t length);

/* `user` is given to `write` and to the server's handlers. */
pd_mcp_stdio *pd_mcp_stdio_new(const pd_mcp_server *server, pd_mcp_writer *write, void *user);
/* Cancels the open requests, which their handlers must still end. Nothing more is written. */
void pd_mcp_stdio_free(pd_mcp_stdio *connection);
PD_DEFINE_CLEANUP(pd_mcp_stdio, pd_mcp_stdio_free)

/* Takes the client's bytes, which may be cut anywhere. A `length` of 0 is their end. */
void pd_mcp_stdio_feed(pd_mcp_stdio *connection, const void *data, size_t length);

/* How many requests have yet to be answered. */
size_t pd_mcp_stdio_open_count(const pd_mcp_stdio *connection);
