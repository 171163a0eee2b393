/* The scheduler and the store as a volume's relay sees them, with the faults that they can have.
 * A volume is there from when it is first named. Batches run once, by their slots. */
#pragma once

#include "common/base/map.h"
#include "services/host-worker/volumes/access.h"
#include "tests/mocks/memory_volume.h"

typedef struct mock_store {
    /* For the test to set. */
    pd_error grant_error; /* of every call, unless it is PD_OK */
    pd_error batch_error;
    bool lose_answers; /* a batch runs, and then the call fails */
    bool full;         /* writes give ENOSPC */

    /* For it to read: calls, and batches that have run. */
    unsigned grant_calls, batch_calls;
    unsigned read_batches, write_batches, repeats;

    pd_loop *loop; /* of the calls to come */
    volume_peers peers;
    pd_map volumes, answers;
    pd_arena arena;
} mock_store;

void mock_store_init(mock_store *self, pd_loop *loop);
void mock_store_done(mock_store *self);
memory_volume *mock_store_volume(mock_store *self, const char *volume_id);
