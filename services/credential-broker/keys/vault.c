#include "services/credential-broker/keys/vault.h"

#include "common/base/random.h"
#include "common/base/text.h"

/* Keys that a rotation rewraps in one transaction, during which no key can be made. */
enum { BATCH_SIZE = 200 };

int vault_check(pd_db *db, const struct keyring *keyring, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL_PLAIN("SELECT DISTINCT master_key_id FROM tenant_keys "
                               "WHERE master_key_id IS NOT NULL"),
                  &arena, &rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++)
        if (!keyring_find(keyring, pd_db_next_text(&rows), err))
            return -1;
    return 0;
}

/* Takes the next two cells, which are master_key_id and wrapped. */
static int unwrap_row(const struct keyring *keyring, const char *tenant_id, pd_db_rows *rows,
                      struct tenant_key *key, pd_error *err)
{
    const char *master_id = pd_db_next_text(rows);
    size_t length;
    const uint8_t *wrapped = pd_db_next_bytes(rows, &length);
    if (!master_id)
        return pd_fail(err, PD_NOT_FOUND, "the key of tenant '%s' has been destroyed", tenant_id);
    const pd_master_key *master = keyring_find(keyring, master_id, err);
    return master ? unwrap_key(master, tenant_id, wrapped, length, key, err) : -1;
}

/* No rotation can choose another until the transaction ends. NULL on failure. */
static const pd_master_key *hold_current_master(pd_db_transaction *transaction,
                                                const struct keyring *keyring, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO current_master_key (id) VALUES ($1) ON CONFLICT DO NOTHING",
                       pd_db_text(keyring->keys[0].id)));
    if (pd_db_query(transaction, PD_SQL_PLAIN("SELECT id FROM current_master_key FOR UPDATE"),
                    &arena, &rows, err) < 0)
        return NULL;
    return keyring_find(keyring, pd_db_next_text(&rows), err);
}

struct creation {
    const struct keyring *keyring;
    const char *tenant_id;
};

static int create_unless_there(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct creation *creation = user;
    const pd_master_key *master = hold_current_master(transaction, creation->keyring, err);
    if (!master)
        return -1;
    auto_tenant_key struct tenant_key key;
    pd_random_bytes(key.bytes, sizeof key.bytes);
    struct wrapped_key wrapped = wrap_key(master, creation->tenant_id, &key);
    pd_db_queue(transaction, PD_SQL("INSERT INTO tenant_keys (tenant_id, master_key_id, wrapped) "
                                    "VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
                                    pd_db_text(creation->tenant_id), pd_db_text(master->id),
                                    pd_db_bytes(wrapped.bytes, sizeof wrapped.bytes)));
    return 0;
}

static int select_row(pd_db *db, const char *tenant_id, pd_arena *arena, pd_db_rows *rows,
                      pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL("SELECT master_key_id, wrapped FROM tenant_keys WHERE tenant_id = $1",
                            pd_db_text(tenant_id)),
                     arena, rows, err);
}

int vault_get(pd_db *db, const struct keyring *keyring, const char *tenant_id, bool create,
              struct tenant_key *key, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (select_row(db, tenant_id, &arena, &rows, err) < 0)
        return -1;
    /* Another call may win the race to make it, so only the stored key is ever handed out. */
    if (rows.count == 0 && create &&
        (pd_db_transact(db, create_unless_there, &(struct creation){keyring, tenant_id}, err) < 0 ||
         select_row(db, tenant_id, &arena, &rows, err) < 0))
        return -1;
    if (rows.count == 0)
        return pd_fail(err, PD_NOT_FOUND, "tenant '%s' has no key", tenant_id);
    return unwrap_row(keyring, tenant_id, &rows, key, err);
}

int vault_destroy(pd_db *db, const char *tenant_id, pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL("INSERT INTO tenant_keys (tenant_id) VALUES ($1) ON CONFLICT "
                            "(tenant_id) DO UPDATE SET master_key_id = NULL, wrapped = NULL",
                            pd_db_text(tenant_id)),
                     NULL, NULL, err);
}

struct batch {
    const struct keyring *keyring;
    size_t count;
};

static int rewrap_row(pd_db_transaction *transaction, const struct keyring *keyring,
                      pd_db_rows *rows, pd_error *err)
{
    const pd_master_key *master = &keyring->keys[0];
    const char *tenant_id = pd_db_next_text(rows);
    auto_tenant_key struct tenant_key key;
    if (unwrap_row(keyring, tenant_id, rows, &key, err) < 0)
        return -1;
    struct wrapped_key wrapped = wrap_key(master, tenant_id, &key);
    pd_db_queue(transaction, PD_SQL("UPDATE tenant_keys SET master_key_id = $2, wrapped = $3 "
                                    "WHERE tenant_id = $1",
                                    pd_db_text(tenant_id), pd_db_text(master->id),
                                    pd_db_bytes(wrapped.bytes, sizeof wrapped.bytes)));
    return 0;
}

static int rewrap_batch(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct batch *batch = user;
    const pd_master_key *master = hold_current_master(transaction, batch->keyring, err);
    if (!master)
        return -1;
    if (!pd_text_equal(master->id, batch->keyring->keys[0].id))
        return pd_fail(err, PD_ABORTED,
                       "a rotation to another master key has begun; give every replica the same "
                       "master_key_file, and rotate again");
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT tenant_id, master_key_id, wrapped FROM tenant_keys "
                           "WHERE master_key_id <> $1 LIMIT $2 FOR UPDATE",
                           pd_db_text(master->id), pd_db_int(BATCH_SIZE)),
                    &arena, &rows, err) < 0)
        return -1;
    batch->count = rows.count;
    for (size_t i = 0; i < batch->count; i++)
        if (rewrap_row(transaction, batch->keyring, &rows, err) < 0)
            return -1;
    return 0;
}

int vault_rotate(pd_db *db, const struct keyring *keyring, uint64_t *count, pd_error *err)
{
    /* The check keeps a replica with an outdated file from bringing an old master key back. */
    if (vault_check(db, keyring, err) < 0 ||
        pd_db_run(db,
                  PD_SQL("INSERT INTO current_master_key (id) VALUES ($1) "
                         "ON CONFLICT (single) DO UPDATE SET id = $1",
                         pd_db_text(keyring->keys[0].id)),
                  NULL, NULL, err) < 0)
        return -1;
    *count = 0;
    struct batch batch = {.keyring = keyring};
    do {
        if (pd_db_transact(db, rewrap_batch, &batch, err) < 0)
            return -1;
        *count += batch.count;
    } while (batch.count > 0);
    return 0;
}
