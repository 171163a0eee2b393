#pragma once

#include "services/snapshot-store/catalog/index.h"
#include "services/snapshot-store/store.h"

/* Removes the tenant's packs that have no chunk left, then rewrites those that are at least half
 * dead, or with `erase` all that are dead in any part. Adds what that saves to `*freed_bytes`. */
int compact(struct store *store, const struct lease *lease, const char *tenant, bool erase,
            uint64_t *freed_bytes, pd_error *err);
