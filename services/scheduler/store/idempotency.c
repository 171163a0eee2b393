#include "services/scheduler/store/idempotency.h"

#include <sodium.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "common/json/json.h"
#include "common/message/message.h"

#define SEAL_VERSION 1

struct sealed {
    uint8_t version;
    uint8_t nonce[crypto_secretbox_NONCEBYTES];
    uint8_t tag[crypto_secretbox_MACBYTES];
    uint8_t ciphertext[];
};

_Static_assert(sizeof(struct digest) == crypto_secretbox_KEYBYTES, "a digest serves as a key");

static struct digest digest_request(const struct secret *secret, const struct caller *caller,
                                    const ProtobufCMessage *request)
{
    /* Not the request's bytes, because a retry may put a map's entries in another order. */
    pd_auto(json_t) json_t *value = pd_json_from_message(request, 0);
    pd_autofree char *json = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    pd_assert(json);
    /* With the role in it, a lesser key of the tenant cannot fetch a greater one's result. */
    pd_autofree char *text = pd_format("%s %d %s", request->descriptor->name, caller->role, json);
    return secret_digest(secret, "idempotent request", text);
}

int idempotency_init(struct idempotency *idempotency, const struct secret *secret,
                     const struct caller *caller, const ProtobufCMessage *request, pd_error *err)
{
    const char *key = pd_message_string(request, "idempotency_key");
    if (strlen(key) > MAX_IDEMPOTENCY_KEY_BYTES)
        return pd_fail(err, PD_INVALID_ARGUMENT, "idempotency_key may have at most %d bytes",
                       MAX_IDEMPOTENCY_KEY_BYTES);
    *idempotency = (struct idempotency){.tenant_id = caller->tenant_id, .keyed = *key != '\0'};
    if (!idempotency->keyed)
        return 0;
    pd_autofree char *scoped_key = pd_format("%s %s", caller->tenant_id, key);
    idempotency->key = secret_digest(secret, "idempotency key", scoped_key);
    idempotency->seal = secret_digest(secret, "idempotent result", scoped_key);
    idempotency->request = digest_request(secret, caller, request);
    return 0;
}

static pd_db_value digest_value(const struct digest *digest)
{
    return pd_db_bytes(digest->bytes, sizeof digest->bytes);
}

static int unseal(struct sealed *sealed, size_t size, const struct digest *key,
                  ProtobufCMessage *response, pd_arena *arena, pd_error *err)
{
    if (size < sizeof *sealed || sealed->version != SEAL_VERSION ||
        crypto_secretbox_open_detached(sealed->ciphertext, sealed->ciphertext, sealed->tag,
                                       size - sizeof *sealed, sealed->nonce, key->bytes) != 0)
        return pd_fail(err, PD_DATA_LOSS, "the result of this idempotency key is unreadable");
    const ProtobufCMessage *decoded;
    if (pd_message_decode(response->descriptor, sealed->ciphertext, size - sizeof *sealed, arena,
                          &decoded, err) < 0)
        return -1;
    memcpy(response, decoded, response->descriptor->sizeof_message);
    return 0;
}

int idempotency_find(pd_db_transaction *transaction, const struct idempotency *idempotency,
                     bool *found, ProtobufCMessage *response, pd_arena *arena, pd_error *err)
{
    pd_db_value key = digest_value(&idempotency->key);
    if (idempotency->keyed)
        pd_db_queue(
            transaction,
            PD_SQL("SELECT pg_advisory_xact_lock(hashtextextended(encode($1, 'hex'), 0))", key));
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT request_digest = $3, result FROM tenants LEFT JOIN "
                           "idempotency_keys ON key_digest = $2 AND expire_time > $4 WHERE id = $1",
                           pd_db_text(idempotency->tenant_id), key,
                           digest_value(&idempotency->request), pd_db_time(pd_wall_us())),
                    arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return pd_fail(err, PD_UNAUTHENTICATED, "the API key's tenant has been deleted");

    bool same_request = pd_db_next_bool(&rows);
    size_t size;
    struct sealed *result = pd_db_next_bytes(&rows, &size);
    *found = result != NULL;
    if (result && !same_request)
        return pd_fail_reason(err, PD_INVALID_ARGUMENT, PD_REASON_IDEMPOTENCY_KEY_REUSED,
                              "this idempotency key was used for another request; use a new key "
                              "for each request, and the same one only for its retries");
    return result ? unseal(result, size, &idempotency->seal, response, arena, err) : 0;
}

void idempotency_record(pd_db_transaction *transaction, const struct idempotency *idempotency,
                        const ProtobufCMessage *response)
{
    if (!idempotency->keyed)
        return;
    size_t length = protobuf_c_message_get_packed_size(response);
    pd_autofree struct sealed *sealed = pd_alloc(sizeof *sealed + length);
    sealed->version = SEAL_VERSION;
    randombytes_buf(sealed->nonce, sizeof sealed->nonce);
    protobuf_c_message_pack(response, sealed->ciphertext);
    crypto_secretbox_detached(sealed->ciphertext, sealed->tag, sealed->ciphertext, length,
                              sealed->nonce, idempotency->seal.bytes);
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4) "
                       "ON CONFLICT (key_digest) "
                       "DO UPDATE SET request_digest = $2, result = $3, expire_time = $4",
                       digest_value(&idempotency->key), digest_value(&idempotency->request),
                       pd_db_bytes(sealed, sizeof *sealed + length),
                       pd_db_time(pd_wall_us() + IDEMPOTENCY_RETENTION)));
}
