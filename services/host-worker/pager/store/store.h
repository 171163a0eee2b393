/* The pager's files by id and by node, kept in one folder. Safe from any thread.
 * client.h says what the changes mean. */
#pragma once

#include "services/host-worker/pager/store/volume.h"

typedef struct store store;

/* Loads all that is in `folder`, which it does not keep. */
store *store_open(int folder, pd_error *err);
/* Deletes what an earlier process left half made or half removed. Call it once, before any change
 * and after taking a reference to each volume that is still open. */
int store_sweep(store *self, pd_error *err);
/* Leaves the folder as it is, as the death of the process would. */
void store_free(store *self);
PD_DEFINE_CLEANUP(store, store_free)

/* The id of a new file, and the request that asks for it. When the same request comes again, the
 * file that it made counts as success. */
typedef struct store_claim {
    const char *id;
    uint64_t token;
} store_claim;

int store_import(store *self, store_claim claim, int source, pd_error *err);
int store_create(store *self, store_claim claim, const char *base_id, uint64_t size, uid_t owner,
                 pd_error *err);
int store_attach(store *self, store_claim claim, uint64_t size, pd_error *err);
int store_seal(store *self, store_claim claim, const char *source_id, bool durable, pd_error *err);
int store_remove(store *self, const char *id, pd_error *err);

/* Each returns a reference, or NULL. A removed volume keeps its node while it has references. */
volume *store_find(store *self, const char *id);
volume *store_find_node(store *self, uint64_t node);
/* As store_find, with an error for NULL. */
volume *store_require(store *self, const char *id, pd_error *err);
/* References to the volumes that fetch by this id, with NULL after them. */
volume **store_find_fetching(store *self, const char *id);
void store_release_all(store *self, volume **all);
void store_retain(store *self, volume *held);
/* Accepts NULL. */
void store_release(store *self, volume *held);

/* Calls `visit` in order of id until it returns false. Changes wait meanwhile. */
typedef bool store_visitor(void *context, const pager_entry *entry, uint64_t node);
void store_each(store *self, store_visitor *visit, void *context);

/* Both are for one thread. The first waits until a layer may have become mergeable. The second
 * makes a round of the layers, and returns how many it merged. Failures are logged. */
void store_await_merge(store *self);
size_t store_merge(store *self);
