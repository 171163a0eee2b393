/* Reading chunks out of their packs. */
#pragma once

#include "services/snapshot-store/store.h"

struct wanted {
    struct name name;
    void *out;
    size_t room; /* of `out`; 0 only checks the chunk */
    size_t size; /* set once it has been read and authenticated */
};

/* Reads in few gets, and those in parallel. Names may repeat, and none is zero. A chunk that is
 * missing or damaged fails with reason SNAPSHOT_DAMAGED, and is named. */
int fetch_chunks(const struct scope *scope, struct wanted *wanted, size_t count, pd_error *err);

/* Fills one node for each name, from the cache where it can. The zero name gives zeros. */
int fetch_nodes(const struct scope *scope, const struct name *names, struct node *nodes,
                size_t count, pd_error *err);
