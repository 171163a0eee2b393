/* The results of calls that changed something, by idempotency key. A call that fails leaves none.
 *
 * Neither keys nor requests are stored, only keyed digests of them. Results hold API keys and
 * access tokens, so they are sealed; opening one takes both the scheduler's secret and the caller's
 * key. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/db/db.h"
#include "services/scheduler/auth/secret.h"
#include "services/scheduler/policy/access.h"
#include "services/scheduler/policy/sandbox.h"

#define IDEMPOTENCY_RETENTION (24 * US_PER_HOUR)

struct idempotency {
    const char *tenant_id;
    bool keyed; /* without a key, nothing is found or recorded */
    struct digest key;
    struct digest request;
    struct digest seal;
};

/* From the request's field `idempotency_key`, if it has one. */
int idempotency_init(struct idempotency *idempotency, const struct secret *secret,
                     const pd_caller *caller, bool is_personal, const ProtobufCMessage *request,
                     pd_error *err);

/* Waits for any other transaction with this key. If there is a result, it sets `found` and fills
 * `response`. It fails if the key was used for another request, or the tenant is gone. */
int idempotency_find(pd_db_transaction *transaction, const struct idempotency *idempotency,
                     bool *found, ProtobufCMessage *response, pd_arena *arena, pd_error *err);

/* Queued. It replaces any earlier result. */
void idempotency_record(pd_db_transaction *transaction, const struct idempotency *idempotency,
                        const ProtobufCMessage *response);
