/* Requests that wait for blocks to be fetched. They are put aside in the mount's memory, so they
 * hold up no thread and outlast the pager. Safe from any thread. */
#pragma once

#include "common/base/list.h"
#include "services/host-worker/pager/mount/operations.h"

/* A fetch that got no answer is handed out again after this long. */
enum { WAITING_REFETCH_MS = 3000 };

typedef struct waiting waiting;

/* The result lasts for good. */
waiting *waiting_new(waiting_table *table, file_system *system);

/* For start-up: takes over the requests of an earlier pager for which `still_waits` holds. */
typedef bool waiting_filter(void *context, const struct fuse_in_header *request);
void waiting_adopt(waiting *self, waiting_filter *still_waits, void *context);
bool waiting_has(waiting *self, uint64_t unique);

/* Copies a request that lacks blocks. If there is no room, it waits for some. */
void waiting_add(waiting *self, const struct fuse_in_header *request, const shortfall *lack);

/* For one thread: waits for a request that can run, or that must fail with the errno `*failure`.
 * Once it is answered, give it to waiting_done. */
const struct fuse_in_header *waiting_take(waiting *self, int *failure);
void waiting_done(waiting *self, const struct fuse_in_header *request);

/* As pager_next_fetch and pager_refuse. */
int waiting_next_fetch(waiting *self, int64_t wait_ms, pager_fetch *fetch, pd_error *err);
void waiting_refuse(waiting *self, const pager_fetch *fetch);
/* Says that blocks have arrived. */
void waiting_recheck(waiting *self);
