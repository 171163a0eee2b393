#include "services/scheduler/store/keys.h"

#include "common/base/clock.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/scheduler/policy/access.h"
#include "services/scheduler/store/cells.h"
#include "services/scheduler/store/tenants.h"

#define PREFIX_LENGTH 10
#define COLUMNS "id, tenant_id, name, role, prefix, create_time, owner, expire_time, chain"
#define SELECT_WITH(scope)                                                                         \
    "SELECT " COLUMNS ", " scope " FROM api_keys WHERE revoke_time IS NULL AND "
#define SELECT_WHERE SELECT_WITH("NULL::bytea")

/* A user's and an agent's key are kept under another digest than an admin's, where a release that
 * knows nothing of their limits does not look. */
#define DERIVED(hash) "sha256('derived '::bytea || " hash ")"

static int read_row(pd_db_rows *rows, Paddock__V1__Key **read, pd_arena *arena, pd_error *err)
{
    Paddock__V1__Key *key = *read = pd_message_new(arena, &paddock__v1__key__descriptor);
    key->id = pd_db_next_text(rows);
    key->tenant_id = pd_db_next_text(rows);
    key->name = pd_db_next_text(rows);
    key->role = (Paddock__V1__Role)pd_db_next_int(rows);
    key->prefix = pd_db_next_text(rows);
    key->create_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    key->owner = pd_db_next_text(rows);
    int64_t expire_time = pd_db_next_time(rows);
    key->expire_time = expire_time ? pd_timestamp_new(arena, expire_time) : NULL;
    if (next_message(rows, &paddock__v1__chain__descriptor, &key->chain, arena, err) < 0)
        return -1;
    if (!key->chain)
        key->chain = pd_chain_begin(key->owner,
                                    (pd_chain_link){PD_LINK_KIND(KEY), key->id, key->name}, arena);
    return next_message(rows, &paddock__v1__scope__descriptor, &key->scope, arena, err);
}

static int query_one(pd_db_transaction *transaction, pd_db_statement statement,
                     Paddock__V1__Key **key, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    *key = NULL;
    if (pd_db_query(transaction, statement, arena, &rows, err) < 0)
        return -1;
    return rows.count ? read_row(&rows, key, arena, err) : 0;
}

static pd_db_value text_or_empty(const char *text)
{
    return pd_db_text(text ? text : "");
}

static pd_db_value root_of(const struct new_key *key, pd_arena *arena)
{
    const Paddock__V1__Link *first = key->chain ? key->chain->links[0] : NULL;
    return pd_db_text(first ? pd_arena_format(arena, "%s %s", first->provider, first->id) : "");
}

static int insert(pd_db_transaction *transaction, const struct new_key *new_key, bool bootstrap,
                  Paddock__V1__Key **key, pd_arena *arena, pd_error *err)
{
    static const char sql[] =
        "INSERT INTO api_keys (" COLUMNS ", scope, parent_id, root, provider, sign_in_lifetime_ms, "
        "  bootstrap, hash) "
        "VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, "
        "  CASE WHEN $12 = '' THEN $16 ELSE " DERIVED(
            "$16") " END) "
                   "ON CONFLICT DO NOTHING RETURNING " COLUMNS ", scope";
    uint8_t hash[PD_API_KEY_HASH_SIZE];
    pd_api_key_hash(new_key->secret, hash);
    const char *prefix =
        pd_arena_copy(arena, new_key->secret, new_key->provider ? 0 : PREFIX_LENGTH);
    return query_one(transaction,
                     PD_SQL(sql, pd_db_text(new_key->id ? new_key->id : new_id(arena)),
                            pd_db_text(new_key->tenant_id), pd_db_text(new_key->name),
                            pd_db_int(new_key->role), pd_db_text(prefix), pd_db_time(pd_wall_us()),
                            pd_db_text(new_key->owner), pd_db_time(new_key->expire_time),
                            message_value(new_key->chain, arena),
                            message_value(new_key->scope, arena), text_or_empty(new_key->parent_id),
                            root_of(new_key, arena), text_or_empty(new_key->provider),
                            pd_db_int(new_key->sign_in_lifetime_ms), pd_db_bool(bootstrap),
                            pd_db_bytes(hash, sizeof hash)),
                     key, arena, err);
}

static int hold_parent(pd_db_transaction *transaction, const char *id, pd_arena *arena,
                       pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT FROM api_keys WHERE id = $1 AND revoke_time IS NULL FOR SHARE",
                           pd_db_text(id)),
                    arena, &rows, err) < 0)
        return -1;
    return rows.count ? 0 : pd_fail(err, PD_UNAUTHENTICATED, "the API key has been revoked");
}

/* No chain uses up the room of another, or that of the admins. */
static int check_room(pd_db_transaction *transaction, const struct new_key *key, pd_arena *arena,
                      pd_error *err)
{
    pd_db_value tenant_id = pd_db_text(key->tenant_id), root = root_of(key, arena);
    pd_db_queue(transaction,
                PD_SQL("SELECT pg_advisory_xact_lock(hashtextextended('keys ' || $1 || $2, 0))",
                       tenant_id, root));
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT count(*) FROM api_keys WHERE tenant_id = $1 AND root = $2 AND "
                           "revoke_time IS NULL AND (expire_time > $3 OR expire_time IS NULL)",
                           tenant_id, root, pd_db_time(pd_wall_us())),
                    arena, &rows, err) < 0)
        return -1;
    if (pd_db_next_int(&rows) < (key->chain ? MAX_KEYS_PER_ROOT : MAX_KEYS_PER_TENANT))
        return 0;
    if (key->chain)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "%d keys have come from one user or key; revoke some, or let them expire",
                       MAX_KEYS_PER_ROOT);
    return pd_fail(err, PD_RESOURCE_EXHAUSTED, "a tenant may have %d keys; revoke one first",
                   MAX_KEYS_PER_TENANT);
}

int keys_add(pd_db_transaction *transaction, const struct new_key *new_key, Paddock__V1__Key **key,
             pd_arena *arena, pd_error *err)
{
    if (check_room(transaction, new_key, arena, err) < 0 ||
        (new_key->parent_id && hold_parent(transaction, new_key->parent_id, arena, err) < 0))
        return -1;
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
    return query_one(transaction, PD_SQL(SELECT_WITH("scope") "id = $1", pd_db_text(id)), key,
                     arena, err);
}

int keys_find_by_hash(pd_db *db, ProtobufCBinaryData hash, Paddock__V1__Key **key, pd_arena *arena,
                      pd_error *err)
{
    pd_db_rows rows;
    *key = NULL;
    if (pd_db_run(db,
                  PD_SQL(SELECT_WHERE
                         "hash IN ($1, " DERIVED("$1") ") AND coalesce(expire_time > $2, true)",
                         pd_db_bytes(hash.data, hash.len), pd_db_time(pd_wall_us())),
                  arena, &rows, err) < 0)
        return -1;
    return rows.count ? read_row(&rows, key, arena, err) : 0;
}

int keys_sign_in_lifetime(pd_db_transaction *transaction, const char *id, int64_t *lifetime_ms,
                          pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(
            transaction,
            PD_SQL("SELECT sign_in_lifetime_ms FROM api_keys WHERE id = $1", pd_db_text(id)),
            &arena, &rows, err) < 0)
        return -1;
    *lifetime_ms = rows.count ? pd_db_next_int(&rows) : 0;
    return 0;
}

int keys_list_live(pd_db *db, const char *after_id, size_t limit, struct hashed_key **keys,
                   size_t *count, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT " COLUMNS ", NULL::bytea, encode(hash, 'hex') FROM api_keys "
                         "WHERE root = '' AND revoke_time IS NULL AND id > $2 "
                         "AND coalesce(expire_time > $1, true) ORDER BY id LIMIT $3",
                         pd_db_time(pd_wall_us()), pd_db_text(after_id), pd_db_int((int64_t)limit)),
                  arena, &rows, err) < 0)
        return -1;
    *count = rows.count;
    *keys = pd_arena_array(arena, rows.count, sizeof **keys);
    for (size_t i = 0; i < rows.count; i++) {
        if (read_row(&rows, &(*keys)[i].key, arena, err) < 0)
            return -1;
        (*keys)[i].hash = pd_db_next_text(&rows);
    }
    return 0;
}

void keys_revoke(pd_db_transaction *transaction, const char *id)
{
    pd_db_queue(transaction,
                PD_SQL("UPDATE api_keys SET revoke_time = now() WHERE id = $1", pd_db_text(id)));
}

void keys_revoke_provider(pd_db_transaction *transaction, const char *provider)
{
    pd_db_queue(transaction,
                PD_SQL("UPDATE api_keys SET revoke_time = now() "
                       "WHERE provider = $1 AND provider <> '' AND revoke_time IS NULL",
                       pd_db_text(provider)));
}

int keys_list(pd_db_transaction *transaction, const char *tenant_id, bool all, const pd_page *page,
              Paddock__V1__Key ***keys, size_t *count, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL(SELECT_WHERE
                           "tenant_id = $1 AND (root = '' OR ($5 AND expire_time > $6)) "
                           "AND (create_time, id) > (coalesce($2, '-infinity'), $3) "
                           "ORDER BY create_time, id LIMIT $4",
                           pd_db_text(tenant_id), pd_db_time(page->after_time),
                           pd_db_text(page->after_name), pd_db_int((int64_t)page->size + 1),
                           pd_db_bool(all), pd_db_time(pd_wall_us())),
                    arena, &rows, err) < 0)
        return -1;
    *count = rows.count;
    *keys = pd_arena_array(arena, rows.count, sizeof **keys);
    for (size_t i = 0; i < rows.count; i++)
        if (read_row(&rows, &(*keys)[i], arena, err) < 0)
            return -1;
    return 0;
}
