#include "services/scheduler/store/keys.h"

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/scheduler/policy/access.h"
#include "services/scheduler/store/tenants.h"

#define PREFIX_LENGTH 10
#define COLUMNS "id, tenant_id, name, role, prefix, create_time, owner, expire_time"
#define SELECT_WHERE "SELECT " COLUMNS " FROM api_keys WHERE revoke_time IS NULL AND "

static Paddock__V1__Key *read_row(pd_db_rows *rows, pd_arena *arena)
{
    Paddock__V1__Key *key = pd_message_new(arena, &paddock__v1__key__descriptor);
    key->id = pd_db_next_text(rows);
    key->tenant_id = pd_db_next_text(rows);
    key->name = pd_db_next_text(rows);
    key->role = (Paddock__V1__Role)pd_db_next_int(rows);
    key->prefix = pd_db_next_text(rows);
    key->create_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    key->owner = pd_db_next_text(rows);
    int64_t expire_time = pd_db_next_time(rows);
    key->expire_time = expire_time ? pd_timestamp_new(arena, expire_time) : NULL;
    return key;
}

static int query_one(pd_db_transaction *transaction, pd_db_statement statement,
                     Paddock__V1__Key **key, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction, statement, arena, &rows, err) < 0)
        return -1;
    *key = rows.count ? read_row(&rows, arena) : NULL;
    return 0;
}

/* Sets `key` to NULL if that secret is known already. */
static int insert(pd_db_transaction *transaction, const struct new_key *new_key, bool bootstrap,
                  Paddock__V1__Key **key, pd_arena *arena, pd_error *err)
{
    char id[PD_ID_SIZE];
    pd_random_id(id);
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    pd_api_key_hash(new_key->secret, hash);
    return query_one(transaction,
                     PD_SQL("INSERT INTO api_keys (" COLUMNS ", hash, bootstrap) "
                            "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) ON CONFLICT DO "
                            "NOTHING RETURNING " COLUMNS,
                            pd_db_text(id), pd_db_text(new_key->tenant_id),
                            pd_db_text(new_key->name), pd_db_int(new_key->role),
                            pd_db_text(pd_arena_copy(arena, new_key->secret, PREFIX_LENGTH)),
                            pd_db_time(pd_wall_us()), pd_db_text(new_key->owner),
                            pd_db_time(new_key->expire_time), pd_db_bytes(hash, sizeof hash),
                            pd_db_bool(bootstrap)),
                     key, arena, err);
}

int keys_add(pd_db_transaction *transaction, const struct new_key *new_key, Paddock__V1__Key **key,
             pd_arena *arena, pd_error *err)
{
    pd_db_value tenant_id = pd_db_text(new_key->tenant_id);
    pd_db_queue(transaction,
                PD_SQL("SELECT FROM tenants WHERE id = $1 FOR NO KEY UPDATE", tenant_id));
    pd_db_rows rows;
    if (pd_db_query(
            transaction,
            PD_SQL("SELECT count(*) FROM api_keys WHERE tenant_id = $1 AND revoke_time IS NULL "
                   "AND coalesce(expire_time > $2, true)",
                   tenant_id, pd_db_time(pd_wall_us())),
            arena, &rows, err) < 0)
        return -1;
    if (pd_db_next_int(&rows) >= MAX_KEYS_PER_TENANT)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "a tenant may have %d keys; revoke one first",
                       MAX_KEYS_PER_TENANT);
    return insert(transaction, new_key, false, key, arena, err);
}

static int bootstrap(pd_db_transaction *transaction, void *secret, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__Tenant *tenant;
    if (tenants_add(transaction, DEFAULT_TENANT, &tenant, &arena, err) < 0 ||
        tenants_find(transaction, DEFAULT_TENANT, &tenant, &arena, err) < 0)
        return -1;
    pd_assert(tenant);
    Paddock__V1__Key *key;
    if (insert(transaction, &(struct new_key){tenant->id, "bootstrap", ROLE_OPERATOR, secret, ""},
               true, &key, &arena, err) < 0)
        return -1;
    if (key)
        pd_db_queue(transaction, PD_SQL("UPDATE api_keys SET revoke_time = now() "
                                        "WHERE bootstrap AND revoke_time IS NULL AND id <> $1",
                                        pd_db_text(key->id)));
    return 0;
}

int keys_bootstrap(pd_db *db, const char *secret, pd_error *err)
{
    return pd_db_transact(db, bootstrap, (void *)secret, err);
}

int keys_find(pd_db_transaction *transaction, const char *id, Paddock__V1__Key **key,
              pd_arena *arena, pd_error *err)
{
    return query_one(transaction, PD_SQL(SELECT_WHERE "id = $1", pd_db_text(id)), key, arena, err);
}

int keys_find_by_hash(pd_db *db, ProtobufCBinaryData hash, Paddock__V1__Key **key, pd_arena *arena,
                      pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL(SELECT_WHERE "hash = $1 AND coalesce(expire_time > $2, true)",
                         pd_db_bytes(hash.data, hash.len), pd_db_time(pd_wall_us())),
                  arena, &rows, err) < 0)
        return -1;
    *key = rows.count ? read_row(&rows, arena) : NULL;
    return 0;
}

int keys_list_live(pd_db *db, const char *after_id, size_t limit, struct hashed_key **keys,
                   size_t *count, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT " COLUMNS ", encode(hash, 'hex') FROM api_keys "
                         "WHERE revoke_time IS NULL AND coalesce(expire_time > $1, true) "
                         "AND id > $2 ORDER BY id LIMIT $3",
                         pd_db_time(pd_wall_us()), pd_db_text(after_id), pd_db_int((int64_t)limit)),
                  arena, &rows, err) < 0)
        return -1;
    *count = rows.count;
    *keys = pd_arena_array(arena, rows.count, sizeof **keys);
    for (size_t i = 0; i < rows.count; i++) {
        (*keys)[i].key = read_row(&rows, arena);
        (*keys)[i].hash = pd_db_next_text(&rows);
    }
    return 0;
}

void keys_revoke(pd_db_transaction *transaction, const char *id)
{
    pd_db_queue(transaction,
                PD_SQL("UPDATE api_keys SET revoke_time = now() WHERE id = $1", pd_db_text(id)));
}

int keys_list(pd_db_transaction *transaction, const char *tenant_id, const pd_page *page,
              Paddock__V1__Key ***keys, size_t *count, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL(SELECT_WHERE "tenant_id = $1 "
                                        "AND (create_time, id) > (coalesce($2, '-infinity'), $3) "
                                        "ORDER BY create_time, id LIMIT $4",
                           pd_db_text(tenant_id), pd_db_time(page->after_time),
                           pd_db_text(page->after_name), pd_db_int((int64_t)page->size + 1)),
                    arena, &rows, err) < 0)
        return -1;
    *count = rows.count;
    *keys = pd_arena_array(arena, rows.count, sizeof **keys);
    for (size_t i = 0; i < rows.count; i++)
        (*keys)[i] = read_row(&rows, arena);
    return 0;
}
