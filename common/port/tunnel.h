/* A ConnectPort call as a stream of raw bytes, which is called a tunnel.
 *
 * The server's side sends an empty message once it is connected. Either side ends to close its
 * sending half. The server's side closes when both have, or with the cause of a failure. */
#pragma once

#include "common/stream/stream.h"
#include "paddock/v1/ports.pb-c.h"

/* Takes the caller's end of a new call, sends `first`, and returns the client's side. A server that
 * breaks the order of events fails it. */
pd_stream *pd_tunnel_open(pd_stream *call, const Paddock__V1__ConnectPortRequest *first);
