/* RefreshEgress. A call first waits until the scheduler has answered anew about each sandbox that
 * it concerns, and then until their proxies have confirmed every change made by then, or have
 * ended. */
#pragma once

#include "services/egress-gateway/supervisor/state.h"

typedef struct refreshes refreshes;

refreshes *refreshes_new(supervisor *owner);
/* Accepts NULL. */
void refreshes_free(refreshes *self);

void refreshes_serve(refreshes *self, pd_rpc_server *server);

/* Something has happened that a call may have waited for. */
void refreshes_review(refreshes *self);
