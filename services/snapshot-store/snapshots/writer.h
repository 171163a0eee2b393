/* Writing one snapshot, as its differences from a parent. After a failure a writer can only be
 * freed. What it leaves without a commit is garbage for the next collection. */
#pragma once

#include "services/snapshot-store/snapshots/snapshot.h"

typedef struct writer writer;

/* Borrows the keys' text. `parent` may be NULL; it is a base, or else the same tenant's. */
writer *writer_begin(struct store *store, struct snapshot_key key,
                     const struct snapshot_key *parent, const SnapshotDescription *description,
                     pd_error *err);
void writer_free(writer *self);
PD_DEFINE_CLEANUP(writer, writer_free)

/* The snapshot was there already, so that there is nothing to add or to commit. */
bool writer_is_redundant(const writer *self);

/* For a snapshot that is kept long, and for which no guest stands still. */
void writer_favour_size(writer *self);

/* Before any extents: its bytes count, but the tenant's quota does not refuse them. */
void writer_waive_quota(writer *self);

int writer_add(writer *self, Extent *const *extents, size_t count, pd_error *err);
int writer_commit(writer *self, uint64_t *stored_bytes, pd_error *err);
