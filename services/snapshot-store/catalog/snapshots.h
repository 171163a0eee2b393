/* The table of snapshots. */
#pragma once

#include "services/snapshot-store/catalog/leases.h"
#include "services/snapshot-store/format/keys.h"

/* A host that writes more loses those that it has used least lately. */
#define MAX_BASES_PER_HOST 256

/* A base has SHARED_TENANT, and an id of the form <host>/<id>. */
struct snapshot_key {
    const char *tenant;
    const char *id;
};

struct snapshot_row {
    struct snapshot_key key;
    struct span root; /* sealed; no data unless the snapshot exists */
    bool dropped;
};

/* Succeeds whether or not there is one. It counts as a use of a base. */
int snapshots_find(pd_db *db, struct snapshot_key key, pd_arena *arena, struct snapshot_row *row,
                   pd_error *err);

/* Those of `tenant`, or all if it is NULL, at one instant and ordered by tenant. */
struct snapshot_row *snapshots_list(pd_db *db, const char *tenant, pd_arena *arena, size_t *count,
                                    pd_error *err);

/* Durably adds the snapshot and ends the lease, provided that it was not dropped and that `parent`,
 * unless NULL, still exists. `*added` is false if it was there already. */
int snapshots_commit(pd_db *db, struct lease *lease, const struct snapshot_row *row,
                     const struct snapshot_key *parent, bool *added, pd_error *err);

/* The ids must be names, as for pd_text_is_name. */
int snapshots_drop(pd_db *db, const char *tenant, char *const *ids, size_t count, pd_error *err);

/* Forgets the bases that have not been used for `base_lifetime_ms`, and drops of long ago. */
int snapshots_expire(pd_db *db, int64_t base_lifetime_ms, pd_error *err);

/* Each is -1, with its reason. */
int fail_snapshot_not_found(struct snapshot_key key, pd_error *err);
int fail_parent_not_found(struct snapshot_key key, pd_error *err);
