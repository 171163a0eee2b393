/* One round of making one host and its sandboxes' records agree. It blocks. */
#pragma once

#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/policy/host.h"
#include "services/scheduler/scheduler.h"

/* `heartbeat` may be NULL. If it agrees with the records, the host is not asked; it may be stale,
 * so nothing is ever changed on its word alone. With `lease_expired`, a host that does not answer
 * has lost its sandboxes.
 *
 * Sets `was_calm` if it found nothing to do. */
int inspect_host(struct scheduler *scheduler, struct worker worker, const host_report *heartbeat,
                 bool lease_expired, bool *was_calm, pd_error *err);
