/* A guest's volumes, for control code. Each call blocks, and is not for the loop's thread. */
#pragma once

#include "paddock/internal/v1/worker.pb-c.h"
#include "services/host-worker/worker/guest/guest.h"

/* It borrows from `request`. */
volume_plan volumes_of_request(const Paddock__Internal__V1__StartSandboxRequest *request);

/* Returns once the guest has these mounts and no others. */
int volumes_mount(guest *target, const volume_plan *plan, pd_error *err);
/* Serves the mounts that an earlier worker served, without waiting for the guest. */
int volumes_adopt(guest *target, const volume_plan *plan, pd_error *err);

/* Before a snapshot: stores what the guest has written, and keeps it from changing more until
 * volumes_proceed. `last` says that its VM will stay stopped. If this fails, nothing is held. */
int volumes_hold(guest *target, bool last, bool with_memory, pd_error *err);
void volumes_proceed(guest *target);

/* The bytes that the guest has sent for them. */
uint64_t volumes_traffic(guest *target);
