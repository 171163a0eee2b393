/* The table of API keys. Records that are read live in `arena`, and leave out revoked keys. Each
 * has a chain. */
#pragma once

#include "common/call/page.h"
#include "common/chain/chain.h"
#include "common/db/db.h"
#include "common/token/api_key.h"
#include "paddock/v1/tenants.pb-c.h"

/* Of those that work: the keys that admins have made, and all others that come from one user or
 * from one of those. */
#define MAX_KEYS_PER_TENANT 1000
#define MAX_KEYS_PER_ROOT 10000

struct new_key {
    const char *tenant_id;
    const char *name;
    Paddock__V1__Role role;
    const char *secret;
    const char *owner;
    int64_t expire_time;

    /* The rest is zero for a key that an admin makes. */
    const char *id;
    const pd_chain *chain;
    const Paddock__V1__Scope *scope;
    const char *parent_id;
    /* Only if it stands for a provider's token. `secret` is then never shown. */
    const char *provider;
    int64_t sign_in_lifetime_ms;
};

/* PD_RESOURCE_EXHAUSTED if there are too many, and PD_UNAUTHENTICATED if its parent is revoked.
 * Sets `key` to NULL if that secret is known already. */
int keys_add(pd_db_transaction *transaction, const struct new_key *new_key, Paddock__V1__Key **key,
             pd_arena *arena, pd_error *err);

/* Makes `secret` the operator's key of the default tenant, and revokes the one that it replaces. A
 * bootstrap key that has been revoked stays so. */
int keys_bootstrap(pd_db *db, const char *secret, pd_error *err);

/* Both set `key` to NULL if there is none. The second also leaves out one that has expired, and
 * gives no scope. */
int keys_find(pd_db_transaction *transaction, const char *id, Paddock__V1__Key **key,
              pd_arena *arena, pd_error *err);
int keys_find_by_hash(pd_db *db, ProtobufCBinaryData hash, Paddock__V1__Key **key, pd_arena *arena,
                      pd_error *err);

/* 0 unless the key stands for a provider's token. */
int keys_sign_in_lifetime(pd_db_transaction *transaction, const char *id, int64_t *lifetime_ms,
                          pd_error *err);

struct hashed_key {
    Paddock__V1__Key *key;
    const char *hash; /* in hex */
};

/* Up to `limit` that admins of any tenant have made and that have not expired, by id, from the one
 * after `after_id`. */
int keys_list_live(pd_db *db, const char *after_id, size_t limit, struct hashed_key **keys,
                   size_t *count, pd_arena *arena, pd_error *err);

/* Queued. The keys that came from those go with them. */
void keys_revoke(pd_db_transaction *transaction, const char *id);
void keys_revoke_provider(pd_db_transaction *transaction, const char *provider);

/* Oldest first, and without scopes. Gives up to one more than the page's size. Without `all`, only
 * those that admins have made. */
int keys_list(pd_db_transaction *transaction, const char *tenant_id, bool all, const pd_page *page,
              Paddock__V1__Key ***keys, size_t *count, pd_arena *arena, pd_error *err);
