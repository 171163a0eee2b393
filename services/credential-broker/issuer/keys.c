#include "services/credential-broker/issuer/keys.h"

#include <openssl/err.h>
#include <openssl/rsa.h>

#include "common/base/clock.h"
#include "common/token/jwk.h"
#include "services/credential-broker/keys/envelope.h"
#include "services/credential-broker/secrets/store.h"

#define KEY_BITS 2048
#define OVERLAP_US (ISSUER_KEY_OVERLAP_SECONDS * INT64_C(1000000))
#define INSERT_KEY "INSERT INTO issuer_keys VALUES ($1, $2, $3, $4, $5)"

PD_DEFINE_CLEANUP(EVP_PKEY, EVP_PKEY_free)

static char *label_of(const struct issuer_key *key, pd_arena *arena)
{
    return pd_arena_format(arena, "issuer key %s", key->id);
}

int issuer_key_generate(const struct tenant_key *sealer, struct issuer_key *key, pd_arena *arena,
                        pd_error *err)
{
    pd_auto(EVP_PKEY) EVP_PKEY *pair = EVP_RSA_gen(KEY_BITS);
    uint8_t *der = NULL;
    int length = pair ? i2d_PrivateKey(pair, &der) : 0;
    if (length <= 0) {
        ERR_clear_error();
        return pd_fail(err, PD_INTERNAL, "cannot make a signing key");
    }
    pd_auto(json_t) json_t *jwk = pd_jwk_export_rsa(pair);
    pd_autobuffer pd_buffer text = {0};
    pd_json_print(jwk, 0, &text);
    *key = (struct issuer_key){.id = pd_arena_strdup(arena, pd_json_member_text(jwk, "kid")),
                               .jwk = pd_arena_strdup(arena, pd_buffer_text(&text)),
                               .create_time = pd_wall_us()};
    key->sealed = envelope_seal(sealer, label_of(key, arena), der, (size_t)length, arena);
    OPENSSL_clear_free(der, (size_t)length);
    return 0;
}

EVP_PKEY *issuer_key_open(const struct broker *broker, const char *tenant_id,
                          const struct issuer_key *key, pd_error *err)
{
    pd_cleanup(pd_arena_wipe) pd_arena arena = {0};
    auto_tenant_key struct tenant_key sealer;
    ProtobufCBinaryData der;
    if (broker_tenant_key(broker, tenant_id, false, &sealer, err) < 0 ||
        envelope_open(&sealer, label_of(key, &arena), key->sealed, &der, &arena, err) < 0) {
        pd_error_prefix(err, "the key that signs identity tokens");
        return NULL;
    }
    EVP_PKEY *pair =
        d2i_PrivateKey(EVP_PKEY_RSA, NULL, &(const uint8_t *){der.data}, (long)der.len);
    ERR_clear_error();
    if (!pair)
        pd_error_set(err, PD_DATA_LOSS, "", "the key that signs identity tokens is damaged");
    return pair;
}

static void queue_insert(pd_db_transaction *transaction, const char *sql, const char *tenant_id,
                         const struct issuer_key *key)
{
    pd_db_queue(transaction,
                PD_SQL(sql, pd_db_text(tenant_id), pd_db_text(key->id), pd_db_text(key->jwk),
                       pd_db_bytes(key->sealed.data, key->sealed.len),
                       pd_db_time(key->create_time)));
}

struct first_key {
    const char *tenant_id;
    struct issuer_key key;
};

static int add_first(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct first_key *first = user;
    if (secrets_lock_tenant(transaction, first->tenant_id, err) < 0)
        return -1;
    queue_insert(transaction, INSERT_KEY " ON CONFLICT DO NOTHING", first->tenant_id, &first->key);
    return 0;
}

static int select_current(pd_db *db, const char *tenant_id, struct issuer_key *key, pd_arena *arena,
                          pd_error *err)
{
    pd_db_rows rows;
    *key = (struct issuer_key){0};
    if (pd_db_run(db,
                  PD_SQL("SELECT id, jwk, sealed_key, create_time FROM issuer_keys "
                         "WHERE tenant_id = $1 AND sealed_key IS NOT NULL",
                         pd_db_text(tenant_id)),
                  arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    key->id = pd_db_next_text(&rows);
    key->jwk = pd_db_next_text(&rows);
    key->sealed.data = pd_db_next_bytes(&rows, &key->sealed.len);
    key->create_time = pd_db_next_time(&rows);
    return 0;
}

/* Another call may win the race to make it, so only the stored one is ever used. */
int issuer_keys_current(const struct broker *broker, const char *tenant_id, bool create,
                        struct issuer_key *key, pd_arena *arena, pd_error *err)
{
    if (select_current(broker->db, tenant_id, key, arena, err) < 0)
        return -1;
    if (key->id || !create)
        return 0;
    auto_tenant_key struct tenant_key sealer;
    struct first_key first = {tenant_id};
    if (broker_tenant_key(broker, tenant_id, true, &sealer, err) < 0 ||
        issuer_key_generate(&sealer, &first.key, arena, err) < 0 ||
        pd_db_transact(broker->db, add_first, &first, err) < 0 ||
        select_current(broker->db, tenant_id, key, arena, err) < 0)
        return -1;
    return key->id ? 0 : pd_fail(err, PD_NOT_FOUND, "the tenant has been deleted");
}

char *issuer_keys_set(pd_db *db, const char *tenant_id, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT '{\"keys\":[' || "
                         "  coalesce(string_agg(jwk, ',' ORDER BY create_time DESC), '') || ']}' "
                         "FROM issuer_keys WHERE tenant_id = $1 AND listed_until > $2",
                         pd_db_text(tenant_id), pd_db_time(pd_wall_us())),
                  arena, &rows, err) < 0)
        return NULL;
    return pd_db_next_text(&rows);
}

int issuer_keys_replace(pd_db_transaction *transaction, const char *tenant_id,
                        const struct issuer_key *key, bool revoke, pd_error *err)
{
    pd_db_value tenant = pd_db_text(tenant_id);
    int64_t now = pd_wall_us();
    /* Those that have just been revoked still count against the pace. */
    pd_db_queue(transaction,
                PD_SQL("DELETE FROM issuer_keys WHERE tenant_id = $1 AND listed_until < $2 "
                       "AND create_time < $2",
                       tenant, pd_db_time(now - OVERLAP_US)));
    if (pd_db_query(transaction,
                    PD_SQL("UPDATE issuer_keys SET sealed_key = NULL, listed_until = "
                           "CASE WHEN $3 THEN '-infinity' ELSE least(listed_until, $2) END "
                           "WHERE tenant_id = $1",
                           tenant, pd_db_time(now + OVERLAP_US), pd_db_bool(revoke)),
                    NULL, NULL, err) < 0)
        return -1;
    queue_insert(transaction, INSERT_KEY, tenant_id, key);
    return 0;
}

int issuer_keys_check_pace(pd_db *db, const char *tenant_id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT FROM issuer_keys WHERE tenant_id = $1 AND create_time > $2",
                         pd_db_text(tenant_id), pd_db_time(pd_wall_us() - OVERLAP_US)),
                  &arena, &rows, err) < 0)
        return -1;
    if (rows.count >= MAX_ROTATIONS)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED,
                       "a tenant may have %d new signing keys in %d minutes; try again later",
                       MAX_ROTATIONS, ISSUER_KEY_OVERLAP_SECONDS / 60);
    return 0;
}

int issuer_keys_erase_tenant(pd_db *db, const char *tenant_id, pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL("DELETE FROM issuer_keys WHERE tenant_id = $1", pd_db_text(tenant_id)),
                     NULL, NULL, err);
}
