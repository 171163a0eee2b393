#include "services/snapshot-store/volumes/once.h"

#include <string.h>

#include "common/message/message.h"
#include "services/snapshot-store/format/record.h"

int once_prepare(struct once *once, const struct scope *scope, const char *realm,
                 const pd_caller *caller, const ProtobufCMessage *request, pd_error *err)
{
    const char *key = pd_idempotency_key(request, err);
    if (!key)
        return -1;
    *once = (struct once){scope, key[0] != '\0'};
    if (!once->keyed)
        return 0;
    pd_autofree char *context = pd_format("key %s", realm);
    pd_autofree char *text = pd_idempotency_text(caller, request);
    once->key = keys_tag(&scope->own, context, span_of_text(key));
    once->request = keys_tag(&scope->own, "request", span_of_text(text));
    return 0;
}

void once_include(struct once *once, struct span more)
{
    const struct tag both[] = {once->request, keys_tag(&once->scope->own, "request", more)};
    once->request = keys_tag(&once->scope->own, "requests", (struct span){both, sizeof both});
}

static int look_up(pd_db_transaction *transaction, const struct once *once, pd_arena *arena,
                   pd_db_rows *rows, pd_error *err)
{
    if (!once->keyed)
        return 0;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT request_tag = $3, result FROM volume_calls"
                           " WHERE tenant = $1 AND key_tag = $2",
                           pd_db_text(once->scope->tenant),
                           pd_db_bytes(&once->key, sizeof once->key),
                           pd_db_bytes(&once->request, sizeof once->request)),
                    arena, rows, err) < 0)
        return -1;
    return rows->count > 0;
}

int once_is_used(pd_db_transaction *transaction, const struct once *once, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    return look_up(transaction, once, &arena, &rows, err);
}

static struct span place_of(const struct once *once)
{
    return (struct span){&once->key, sizeof once->key};
}

int once_recall(pd_db_transaction *transaction, const struct once *once, ProtobufCMessage *response,
                pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    int used = look_up(transaction, once, arena, &rows, err);
    if (used <= 0)
        return used;
    if (!pd_db_next_bool(&rows))
        return pd_idempotency_fail_reused(err);
    struct span sealed;
    struct span plain;
    ProtobufCMessage *result;
    sealed.data = pd_db_next_bytes(&rows, &sealed.length);
    if (record_open(&once->scope->own, place_of(once), sealed, &plain, arena, err) < 0 ||
        pd_message_decode(response->descriptor, plain.data, plain.length, arena, &result, err) < 0)
        return pd_wrap(err, "the result of this idempotency key is unreadable");
    memcpy(response, result, response->descriptor->sizeof_message);
    return 1;
}

void once_remember(pd_db_transaction *transaction, const struct once *once,
                   const ProtobufCMessage *response)
{
    if (!once->keyed)
        return;
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer plain = {0};
    pd_message_encode(response, &plain);
    const struct span sealed =
        record_seal(&once->scope->own, place_of(once),
                    (struct span){pd_buffer_text(&plain), plain.length}, &arena);
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO volume_calls VALUES ($1, $2, $3, $4)",
                       pd_db_text(once->scope->tenant), pd_db_bytes(&once->key, sizeof once->key),
                       pd_db_bytes(&once->request, sizeof once->request),
                       pd_db_bytes(sealed.data, sealed.length)));
}
