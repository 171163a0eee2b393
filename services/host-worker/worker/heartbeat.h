/* Tells the scheduler what this host is and holds: regularly, and soon after a change. */
#pragma once

#include "common/bus/bus.h"
#include "services/host-worker/worker/worker.h"

typedef struct heartbeat heartbeat;

/* `address` is where the scheduler and gateways reach this host. */
heartbeat *heartbeat_start(worker *host, pd_bus *bus, const char *host_id, const char *address);
void heartbeat_free(heartbeat *self);
PD_DEFINE_CLEANUP(heartbeat, heartbeat_free)
