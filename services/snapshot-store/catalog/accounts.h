/* What each tenant stores, and its quota on that.
 *
 * A volume counts with the sizes of its files, at once. Snapshots count with the packs that they
 * add; only a collection can tell how much of those is still needed, so that is when they are
 * counted anew. */
#pragma once

#include "services/snapshot-store/catalog/leases.h"

/* `quota` is NULL for none. A lower revision than the last changes nothing. */
int accounts_set_quota(pd_db *db, const char *tenant, const uint64_t *quota, int64_t revision,
                       pd_error *err);

/* Fills in `bytes` for each tenant. */
int accounts_stored_bytes(pd_db *db, char *const *tenants, size_t count, uint64_t *bytes,
                          pd_error *err);

/* A new count of the packs up to `last_pack`. Those that come later keep their charge. */
struct recount {
    int64_t last_pack;
    uint64_t charged_bytes;
    uint64_t needed_bytes; /* for the collector to add up */
};

int accounts_begin_recount(const struct lease *lease, const char *tenant, struct recount *recount,
                           pd_error *err);
int accounts_end_recount(const struct lease *lease, const char *tenant,
                         const struct recount *recount, pd_error *err);

/* Takes a tenant that is near its quota and has dropped snapshots, each at most once a minute.
 * `tenant` is NULL if there is none. */
int accounts_take_due(pd_db *db, const char **tenant, pd_arena *arena, pd_error *err);
