#pragma once

#include "common/stream/stream.h"

/* A tunnel to whatever listens on `port` at one of the guest's own addresses. */
pd_stream *dial_port(pd_loop *loop, uint16_t port);
