#include "services/scheduler/store/idempotency.h"

#include <string.h>

#include "common/base/clock.h"
#include "common/message/message.h"
#include "services/scheduler/auth/seal.h"

int idempotency_init(struct idempotency *idempotency, const struct secret *secret,
                     const pd_caller *caller, bool is_personal, const ProtobufCMessage *request,
                     pd_error *err)
{
    const char *key = pd_idempotency_key(request, err);
    if (!key)
        return -1;
    *idempotency = (struct idempotency){.tenant_id = caller->tenant_id, .keyed = *key != '\0'};
    if (!idempotency->keyed)
        return 0;
    pd_autofree char *scoped_key = pd_format("%s %s", caller->tenant_id, key);
    idempotency->key = secret_digest(secret, "idempotency key", scoped_key);
    idempotency->seal = secret_digest(secret, "idempotent result", scoped_key);
    pd_autofree char *text = pd_idempotency_text(caller, request);
    pd_autofree char *whole = pd_format("%s%s", is_personal ? caller->key_id : "", text);
    idempotency->request = secret_digest(secret, "idempotent request", whole);
    return 0;
}

static pd_db_value digest_value(const struct digest *digest)
{
    return pd_db_bytes(digest->bytes, sizeof digest->bytes);
}

static int read_result(ProtobufCBinaryData sealed, const struct digest *key,
                       ProtobufCMessage *response, pd_arena *arena, pd_error *err)
{
    const void *result = unseal_message(key, sealed, response->descriptor, arena);
    if (!result)
        return pd_fail(err, PD_DATA_LOSS, "the result of this idempotency key is unreadable");
    memcpy(response, result, response->descriptor->sizeof_message);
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
    ProtobufCBinaryData result;
    result.data = pd_db_next_bytes(&rows, &result.len);
    *found = result.data != NULL;
    if (*found && !same_request)
        return pd_idempotency_fail_reused(err);
    return *found ? read_result(result, &idempotency->seal, response, arena, err) : 0;
}

void idempotency_record(pd_db_transaction *transaction, const struct idempotency *idempotency,
                        const ProtobufCMessage *response)
{
    if (!idempotency->keyed)
        return;
    pd_autoarena pd_arena arena = {0};
    ProtobufCBinaryData sealed = seal_message(&idempotency->seal, response, &arena);
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO idempotency_keys VALUES ($1, $2, $3, $4) "
                       "ON CONFLICT (key_digest) "
                       "DO UPDATE SET request_digest = $2, result = $3, expire_time = $4",
                       digest_value(&idempotency->key), digest_value(&idempotency->request),
                       pd_db_bytes(sealed.data, sealed.len),
                       pd_db_time(pd_wall_us() + IDEMPOTENCY_RETENTION)));
}
