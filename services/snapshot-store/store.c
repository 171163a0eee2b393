#include "services/snapshot-store/store.h"

#include <sodium.h>
#include <stdlib.h>

#include "services/snapshot-store/catalog/leases.h"
#include "services/snapshot-store/chunks/node_cache.h"
#include "services/snapshot-store/volumes/turns.h"

enum { GET_THREADS = 64, PUT_THREADS = 16 };

struct store *store_open(pd_loop *loop, pd_db *db, pd_blobs *blobs, struct keyring *keyring,
                         size_t cache_bytes, pd_error *err)
{
    pd_assert(sodium_init() >= 0);
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL_PLAIN("SELECT min(id) FROM identity"), &arena, &rows, err) < 0)
        return NULL;
    struct store *store = pd_new(struct store);
    *store = (struct store){
        .db = db,
        .blobs = blobs,
        .keyring = keyring,
        .id = pd_strdup(pd_db_next_text(&rows)),
        .leases = leases_start(db),
        .nodes = node_cache_new(cache_bytes),
        .turns = turns_new(),
        .getters = pd_pool_new(loop, GET_THREADS),
        .putters = pd_pool_new(loop, PUT_THREADS),
    };
    return store;
}

void store_free(struct store *store)
{
    if (!store)
        return;
    pd_pool_free(store->putters);
    pd_pool_free(store->getters);
    turns_free(store->turns);
    node_cache_free(store->nodes);
    leases_stop(store->leases);
    free(store->id);
    free(store);
}

int store_check_running(const struct store *store, pd_error *err)
{
    return store->stopping ? pd_fail(err, PD_UNAVAILABLE, "the snapshot store is stopping") : 0;
}

int scope_open(struct scope *scope, struct store *store, const char *tenant, bool create,
               pd_error *err)
{
    *scope = (struct scope){store, tenant};
    if (keyring_get(store->keyring, tenant, create, &scope->own, err) < 0)
        return -1;
    return keyring_get(store->keyring, SHARED_TENANT, true, &scope->shared, err);
}

void scope_done(struct scope *scope)
{
    sodium_memzero(scope, sizeof *scope);
}
