#include "services/credential-broker/secrets/calls.h"

#include <sodium.h>
#include <string.h>

#include "common/message/message.h"

static void digest(const struct tenant_key *key, const char *scope, const char *text,
                   uint8_t out[crypto_auth_hmacsha256_BYTES])
{
    auto_tenant_key struct tenant_key subkey;
    derive_subkey(key, SUBKEY_CALLS, &subkey);
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, subkey.bytes, sizeof subkey.bytes);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)scope, strlen(scope) + 1);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)text, strlen(text));
    crypto_auth_hmacsha256_final(&state, out);
}

int calls_prepare(struct call_record *record, const struct tenant_key *key, const pd_caller *caller,
                  const ProtobufCMessage *request, pd_error *err)
{
    const char *idempotency_key = pd_idempotency_key(request, err);
    if (!idempotency_key)
        return -1;
    *record = (struct call_record){caller->tenant_id, .keyed = *idempotency_key != '\0'};
    if (!record->keyed)
        return 0;
    pd_autofree char *text = pd_idempotency_text(caller, request);
    pd_autofree char *scope = pd_format("request of %s", caller->key_id);
    digest(key, "idempotency key", idempotency_key, record->key_digest);
    digest(key, scope, text, record->request_digest);
    explicit_bzero(text, strlen(text));
    return 0;
}

int calls_find(pd_db_transaction *transaction, const struct call_record *record, bool *found,
               ProtobufCMessage *response, pd_arena *arena, pd_error *err)
{
    pd_db_queue(transaction,
                PD_SQL("DELETE FROM secret_calls WHERE tenant_id = $1 AND expire_time < now()",
                       pd_db_text(record->tenant_id)));
    pd_db_rows rows = {0};
    if (record->keyed &&
        pd_db_query(transaction,
                    PD_SQL("SELECT request_digest = $3, result FROM secret_calls "
                           "WHERE tenant_id = $1 AND key_digest = $2",
                           pd_db_text(record->tenant_id),
                           pd_db_bytes(record->key_digest, sizeof record->key_digest),
                           pd_db_bytes(record->request_digest, sizeof record->request_digest)),
                    arena, &rows, err) < 0)
        return -1;
    *found = rows.count > 0;
    if (!*found)
        return 0;
    if (!pd_db_next_bool(&rows))
        return pd_idempotency_fail_reused(err);
    size_t length;
    const void *bytes = pd_db_next_bytes(&rows, &length);
    ProtobufCMessage *result;
    if (pd_message_decode(response->descriptor, bytes, length, arena, &result, NULL) < 0)
        return pd_fail(err, PD_DATA_LOSS, "the result of this idempotency key is unreadable");
    memcpy(response, result, response->descriptor->sizeof_message);
    return 0;
}

void calls_save(pd_db_transaction *transaction, const struct call_record *record,
                const ProtobufCMessage *response)
{
    if (!record->keyed)
        return;
    pd_autobuffer pd_buffer result = {0};
    pd_message_encode(response, &result);
    const char *bytes = pd_buffer_text(&result); /* never NULL, which would be SQL's null */
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO secret_calls VALUES ($1, $2, $3, $4, now() + interval '1 day')",
                       pd_db_text(record->tenant_id),
                       pd_db_bytes(record->key_digest, sizeof record->key_digest),
                       pd_db_bytes(record->request_digest, sizeof record->request_digest),
                       pd_db_bytes(bytes, result.length)));
}
