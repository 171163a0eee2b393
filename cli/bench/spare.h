/* Fleets that last for one suite. */
#pragma once

#include "cli/client/client.h"

/* On a disk, as /tmp may not be. */
#define SCRATCH_PATTERN "/var/tmp/paddock-bench-XXXXXX"

/* In a new folder. Removing stops it too, and accepts a zeroed one. */
int scratch_fleet_open(fleet *f, pd_arena *arena, pd_error *err);
void scratch_fleet_remove(fleet *f);

/* A zeroed one may be passed to spare_stop. */
typedef struct spare_fleet {
    fleet fleet;
    client api;
} spare_fleet;

/* One host with the runtime and the images of `model`, a pool of fixed size, and all the overcommit
 * of memory that a host allows. */
int spare_start(spare_fleet *spare, const fleet *model, unsigned pool_size, bool unlimited_disk,
                pd_error *err);
void spare_stop(spare_fleet *spare);
