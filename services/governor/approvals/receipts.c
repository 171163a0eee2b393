#include "services/governor/approvals/receipts.h"

#include <sodium.h>
#include <string.h>

#include "common/base/clock.h"
#include "common/message/message.h"
#include "services/governor/approvals/table.h"

struct attempt {
    struct receipt *call;
    const char *key;
    uint8_t digest[crypto_generichash_BYTES];
};

static int work_once(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct attempt *self = user;
    struct receipt *call = self->call;
    pd_db_value tenant = pd_db_text(call->caller->tenant_id), key = pd_db_text(self->key),
                digest = pd_db_bytes(self->digest, sizeof self->digest);
    pd_db_rows rows;
    if (approvals_lock_tenant(transaction, call->caller->tenant_id, err) < 0 ||
        pd_db_query(transaction,
                    PD_SQL("SELECT request_digest = $3, result FROM approval_receipts"
                           " WHERE tenant_id = $1 AND key = $2",
                           tenant, key, digest),
                    call->arena, &rows, err) < 0)
        return -1;
    const record_label label = {"result", self->key};
    if (rows.count && !pd_db_next_bool(&rows))
        return pd_idempotency_fail_reused(err);
    if (rows.count) {
        call->result =
            record_open_text(call->key, label, record_next_bytes(&rows), call->arena, err);
        return call->result ? 0 : -1;
    }
    call->result = "";
    if (call->work(transaction, call->user, err) < 0)
        return -1;
    if (*self->key)
        pd_db_queue(transaction,
                    PD_SQL("INSERT INTO approval_receipts VALUES ($1, $2, $3, $4, $5)", tenant, key,
                           digest,
                           record_seal(call->key, label, pd_bytes_of(call->result), call->arena),
                           pd_db_time(pd_wall_us())));
    return 0;
}

int receipt_run(pd_db *db, tenant_keys *keys, struct receipt *call, pd_error *err)
{
    struct attempt self = {call, pd_idempotency_key(call->request, err)};
    if (!self.key ||
        !(call->key = tenant_keys_get(keys, call->caller->tenant_id, call->arena, err)))
        return -1;
    pd_autofree char *text = pd_idempotency_text(call->caller, call->request);
    crypto_generichash(self.digest, sizeof self.digest, (const uint8_t *)text, strlen(text), NULL,
                       0);
    return pd_db_transact(db, work_once, &self, err);
}
