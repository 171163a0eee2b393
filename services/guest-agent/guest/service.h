/* paddock.internal.v1.GuestService. Each of these takes the call. */
#pragma once

#include "services/guest-agent/call/call.h"

void serve_ping(struct call *call);
void serve_warm(struct call *call);
void serve_set_clock(struct call *call);
void serve_install_trust(struct call *call);
void serve_flush(struct call *call);
void serve_relay_volumes(struct call *call);
/* It is done when it returns, so the calls behind it already see its effects. */
void serve_activate(struct call *call);
