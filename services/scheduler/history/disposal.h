/* Removes hidden snapshots from the store and from hosts. These calls block, and any number of them
 * may run at once. Where `tenant_id` is NULL, they work for all tenants. */
#pragma once

#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/scheduler.h"

/* Has the store drop those that nothing needs. */
int disposal_drop(struct scheduler *scheduler, const char *tenant_id, pd_error *err);

/* Has the store erase the pages of purged ones, and the broker destroy deleted tenants' keys. */
int disposal_erase(struct scheduler *scheduler, const char *tenant_id, pd_error *err);

/* Has the governor erase a sandbox's log, metrics and approvals, or with "" those of a whole
 * tenant. */
int disposal_erase_records(struct scheduler *scheduler, const char *tenant_id,
                           const char *sandbox_id, pd_error *err);

/* Has a host remove its copies of dropped ones. */
int disposal_evict(struct scheduler *scheduler, struct worker worker, pd_error *err);

/* All three, for a caller who waits. A host that is away removes its copies when it is back. */
int disposal_finish(struct scheduler *scheduler, const char *tenant_id, pd_error *err);

/* Has the store let go of what deleted sandboxes held in their volumes. */
int disposal_detach(struct scheduler *scheduler, pd_error *err);
