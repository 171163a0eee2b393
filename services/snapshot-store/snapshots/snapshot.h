/* A stored snapshot, opened. */
#pragma once

#include "services/snapshot-store/catalog/snapshots.h"
#include "services/snapshot-store/format/root.h"
#include "services/snapshot-store/snapshots/messages.h"
#include "services/snapshot-store/store.h"

struct snapshot {
    struct snapshot_key key;
    struct scope scope;
    struct root root;
};

/* Borrows the key's text. Reasons: SNAPSHOT_NOT_FOUND, SNAPSHOT_DAMAGED. */
int snapshot_open(struct snapshot *snapshot, struct store *store, struct snapshot_key key,
                  pd_error *err);
int snapshot_open_row(struct snapshot *snapshot, struct store *store,
                      const struct snapshot_row *row, pd_error *err);
void snapshot_done(struct snapshot *snapshot);
#define autosnapshot pd_cleanup(snapshot_done) struct snapshot

/* For a failure to read it, and is -1. A snapshot that has been dropped meanwhile is not damaged,
 * but gone. */
int snapshot_explain(struct store *store, struct snapshot_key key, pd_error *err);

/* That the range lies in a part of the snapshot, on page boundaries. */
int range_check(const struct root *root, const Range *range, pd_error *err);

/* How many pages it takes to hold this many bytes. */
uint64_t pages_in(uint64_t bytes);
