/* Blobs that this store wrote and that nothing will ever refer to, as after a crash. */
#pragma once

#include "services/snapshot-store/store.h"

struct orphans {
    uint64_t count;
    uint64_t bytes;
};

/* Goes through the whole folder or bucket. */
int orphans_find(struct store *store, bool remove, struct orphans *found, pd_error *err);
