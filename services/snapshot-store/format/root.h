/* The top of a snapshot's manifest: the size and the tree of each part. */
#pragma once

#include "services/snapshot-store/format/keys.h"

/* Parts have the numbers that the protos give them. The one that is free holds the description, so
 * that it is deduplicated like the rest. */
enum { DESCRIPTION_PART = 0, PART_SLOTS = 5 };

/* Every tree is this high, whatever its part's size. Level 0 names pages. */
enum { TREE_HEIGHT = 6 };
#define MAX_PART_BYTES ((uint64_t)PAGE_BYTES << (5 * TREE_HEIGHT))

struct root {
    uint64_t sizes[PART_SLOTS];
    struct name trees[PART_SLOTS];
};

/* A sealed root opens only for the snapshot that it was sealed for. */
void root_seal(const struct keys *keys, const char *snapshot_id, const struct root *root,
               pd_buffer *out);
int root_open(const struct keys *keys, const char *snapshot_id, struct span sealed,
              struct root *root, pd_error *err);
