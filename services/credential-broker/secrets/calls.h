/* The results of calls that changed a secret, by idempotency key. A call that fails leaves none.
 *
 * A record allows no guess at a value. It holds only digests under a subkey of the tenant's key,
 * and only the API key that sent a request can learn whether another is the same. */
#pragma once

#include "common/call/caller.h"
#include "common/db/db.h"
#include "services/credential-broker/keys/wrap.h"

struct call_record {
    const char *tenant_id;
    bool keyed; /* without a key, nothing is found or recorded */
    uint8_t key_digest[32];
    uint8_t request_digest[32];
};

int calls_prepare(struct call_record *record, const struct tenant_key *key, const pd_caller *caller,
                  const ProtobufCMessage *request, pd_error *err);

/* With the tenant locked. If there is a result, it sets `found` and fills `response`. It fails if
 * the key was used for another request. */
int calls_find(pd_db_transaction *transaction, const struct call_record *record, bool *found,
               ProtobufCMessage *response, pd_arena *arena, pd_error *err);

/* Queued. */
void calls_save(pd_db_transaction *transaction, const struct call_record *record,
                const ProtobufCMessage *response);
