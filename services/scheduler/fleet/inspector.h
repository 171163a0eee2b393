/* Records heartbeats, and has each host inspected: after every heartbeat, and on request. A host
 * has one inspection at a time, on a thread of its own, so one that hangs holds up no other. */
#pragma once

#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/scheduler.h"

struct inspector *inspector_start(struct scheduler *scheduler);
void inspector_stop(struct inspector *inspector);

/* From any thread: inspects the host soon, without waiting for a heartbeat. */
void inspector_request(struct inspector *inspector, struct worker worker, bool lease_expired);
