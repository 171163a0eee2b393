/* What all of the store's work shares. Its calls block, and are for any number of threads.
 * docs/store.md describes the formats, and why collection is safe beside everything else. */
#pragma once

#include "common/blob/blob.h"
#include "common/db/db.h"
#include "common/loop/pool.h"
#include "services/snapshot-store/keyring.h"

/* The tenant that bases belong to. */
#define SHARED_TENANT ""

struct volume_limits {
    uint64_t max_mib;
    uint64_t max_files;
    uint64_t max_per_tenant;
};

struct store {
    pd_db *db;
    pd_blobs *blobs;
    struct keyring *keyring;
    char *id;
    struct leases *leases;
    struct node_cache *nodes;
    struct turns *turns;
    pd_pool *getters; /* apart from the putters, so that a guest never waits behind an upload */
    pd_pool *putters;
    struct volume_limits volume_limits; /* its opener sets them */
    _Atomic bool stopping;              /* makes long work fail soon */
};

/* Borrows `db`, which is migrated, `blobs` and `keyring`. NULL on failure. */
struct store *store_open(pd_loop *loop, pd_db *db, pd_blobs *blobs, struct keyring *keyring,
                         size_t cache_bytes, pd_error *err);
/* Accepts NULL. */
void store_free(struct store *store);

int store_check_running(const struct store *store, pd_error *err);

/* One tenant's view of the store: its own chunks and the shared ones. */
struct scope {
    struct store *store;
    const char *tenant;
    struct keys own;
    struct keys shared;
    bool uncached; /* reads come from the packs, whatever is in memory */
};

/* Borrows `tenant`. With `create`, a tenant that never had a key gets one. */
int scope_open(struct scope *scope, struct store *store, const char *tenant, bool create,
               pd_error *err);
/* Wipes the keys. */
void scope_done(struct scope *scope);
