/* Keeps the scheduler's accounts of tenants in step with the store's and the governor's. A
 * `tenant_id` is NULL for all tenants. */
#pragma once

#include "services/scheduler/scheduler.h"

/* Does both of the next two for all tenants, every minute. */
pd_ticker *meter_start(struct scheduler *scheduler);

/* Brings usage up to now. A service that is down does not keep the rest from being read. */
int meter_read(struct scheduler *scheduler, const char *tenant_id, pd_error *err);

/* Gives the store those quotas on stored bytes that it has yet to confirm. */
int meter_deliver_quotas(struct scheduler *scheduler, const char *tenant_id, pd_error *err);

/* What one tenant stores now. */
int meter_stored_bytes(struct scheduler *scheduler, const char *tenant_id, uint64_t *bytes,
                       pd_error *err);
