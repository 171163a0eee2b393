/* This host's copies of snapshots that are in the store. A copy is whole only where its blocks were
 * captured here or have been fetched; the rest comes on demand. Those that nobody holds are kept up
 * to a limit, and not across a restart of the worker. Calls are not for the loop's thread. */
#pragma once

#include "services/host-worker/worker/snapshots/bases.h"
#include "services/host-worker/worker/snapshots/store.h"

typedef struct cache cache;
typedef struct cached cached;

cache *cache_new(pd_loop *loop, store *remote, runtime *rt, uint64_t limit_bytes);
/* Interrupt the store first. The images stay, held or not, for the next worker to sort out. */
void cache_free(cache *self);

/* Holds a copy that is in the pager already: a new capture, or one that an adopted sandbox uses. */
cached *cache_add(cache *self, const char *snapshot_id);
/* Once the sandboxes are adopted: removes every snapshot that is neither held nor a base. */
int cache_sweep(cache *self, bases *kept, pd_error *err);

/* Holds a copy to start a VM from, attaching one if there is none. With `for_memory`, its
 * first use starts to bring in its working set. */
cached *cache_acquire(cache *self, const char *snapshot_id, bool for_memory, pd_error *err);

/* Both accept NULL. Discarding also removes a copy that no VM was ever started from. */
void cached_release(cached *held);
void cached_discard(cached *held);
PD_DEFINE_CLEANUP(cached, cached_release)

/* Removes a copy, as soon as nobody holds it. With NULL, removes all that nobody holds. */
void cache_evict(cache *self, const char *snapshot_id);

const char *cached_id(const cached *held);
/* For a copy from cache_acquire. It lasts while the copy is held. */
const snapshot_description *cached_description(const cached *held);
/* If a fetch has found the snapshot damaged, puts that in `err`. Accepts NULL. */
void cached_explain(cached *held, pd_error *err);
