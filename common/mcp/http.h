/* Serving MCP over streamable HTTP. */
#pragma once

#include "common/http/exchange.h"
#include "common/mcp/server.h"

/* Takes an exchange whose path and credentials the caller has accepted. `user` is given to at most
 * one of the server's handlers. `done` may be NULL; it gets `user` just before the exchange and its
 * arena go, which may be before this returns.
 *
 * The answer is plain JSON, or an event stream if it has progress or takes long. A client that
 * hangs up cancels its request. A request with an Origin is refused, unless that is this machine's
 * loopback: no web page has business here, and a name of its own could be rebound to us. */
void pd_mcp_serve_http(const pd_mcp_server *server, pd_http_exchange *exchange, pd_callback *done,
                       void *user);
