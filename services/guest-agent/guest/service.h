/* paddock.internal.v1.GuestService. Each of these takes the call. */
#pragma once

#include "services/guest-agent/call/call.h"

void serve_ping(struct call *call);
void serve_warm(struct call *call);
void serve_set_clock(struct call *call);
void serve_install_trust(struct call *call);
void serve_flush(struct call *call);
void serve_relay_volumes(struct call *call);
void serve_activate(struct call *call);

/* Writes the files that tell of the last activation, unless that is done. It happens while the
 * answer is on its way, and must come before any other call is served. `user` is the agent. */
void settle_activation(void *user);
