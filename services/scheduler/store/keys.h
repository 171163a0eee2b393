/* The table of API keys. Records that are read live in `arena`, and leave out revoked keys. */
#pragma once

#include "common/call/page.h"
#include "common/db/db.h"
#include "common/token/api_key.h"
#include "paddock/v1/tenants.pb-c.h"

#define MAX_KEYS_PER_TENANT 1000

struct new_key {
    const char *tenant_id;
    const char *name;
    Paddock__V1__Role role;
    const char *secret;
    const char *owner;
    int64_t expire_time;
};

/* PD_RESOURCE_EXHAUSTED if the tenant has too many. */
int keys_add(pd_db_transaction *transaction, const struct new_key *new_key, Paddock__V1__Key **key,
             pd_arena *arena, pd_error *err);

/* Makes `secret` the operator's key of the default tenant, and revokes the one that it replaces. A
 * bootstrap key that has been revoked stays so. */
int keys_bootstrap(pd_db *db, const char *secret, pd_error *err);

/* Both set `key` to NULL if there is none. The second also leaves out one that has expired. */
int keys_find(pd_db_transaction *transaction, const char *id, Paddock__V1__Key **key,
              pd_arena *arena, pd_error *err);
int keys_find_by_hash(pd_db *db, ProtobufCBinaryData hash, Paddock__V1__Key **key, pd_arena *arena,
                      pd_error *err);

struct hashed_key {
    Paddock__V1__Key *key;
    const char *hash; /* in hex */
};

/* Up to `limit` of all tenants' that have not expired, by id, from the one after `after_id`. */
int keys_list_live(pd_db *db, const char *after_id, size_t limit, struct hashed_key **keys,
                   size_t *count, pd_arena *arena, pd_error *err);

/* Queued. */
void keys_revoke(pd_db_transaction *transaction, const char *id);

/* Oldest first. Gives up to one more than the page's size. */
int keys_list(pd_db_transaction *transaction, const char *tenant_id, const pd_page *page,
              Paddock__V1__Key ***keys, size_t *count, pd_arena *arena, pd_error *err);
