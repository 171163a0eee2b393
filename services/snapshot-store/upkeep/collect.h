/* Garbage collection, one tenant at a time and one at a time across all replicas:
 *
 *   1. Mark what snapshots and volumes need, and condemn the rest. Uploads do not reuse a condemned
 * chunk; they store it afresh, which acquits it.
 *   2. Wait for the uploads that are under way, which may have reused one before that.
 *   3. Mark again, and remove what is still condemned and unmarked.
 *
 * No step holds up an upload or a read, and the work may stop anywhere. */
#pragma once

#include "services/snapshot-store/store.h"

struct collection {
    const char *tenant; /* NULL: every tenant, then the bases */
    bool erase;
    int64_t base_lifetime_ms;
    int64_t deadline_ms; /* on pd_monotonic_ms; it bounds waiting, and not the work */

    uint64_t freed_bytes;
    uint64_t kept_bytes;
};

/* A tenant with a snapshot whose tree cannot be read loses nothing, and neither do the bases. That
 * is a failure, after the other tenants have had their turn. */
int collect(struct store *store, struct collection *collection, pd_error *err);

/* Collects for the tenants that may be waiting for the space of snapshots that they dropped. */
int collect_near_quota(struct store *store, pd_error *err);
