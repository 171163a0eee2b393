/* What a sandbox has done outside itself since one of its snapshots. */
#pragma once

#include "paddock/v1/sandboxes.rpc.h"
#include "services/scheduler/api/call.h"

/* For a sandbox that has been rolled back, and had a VM on `former_host_id` ("" if none). It never
 * fails, since the rollback has not: the result's `gap` says what it could not learn. */
Paddock__V1__Effects *effects_after_rollback(const struct call *call, const char *snapshot_id,
                                             const char *former_host_id);

int list_effects(pd_rpc_context *context, const Paddock__V1__ListEffectsRequest *request,
                 Paddock__V1__ListEffectsResponse *response, pd_error *err);
