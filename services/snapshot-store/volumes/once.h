/* Idempotency keys. A call's result is kept for a day, sealed, by the transaction that does its
 * work. That transaction must hold a lock which the call's repeats take too. */
#pragma once

#include "common/call/caller.h"
#include "services/snapshot-store/store.h"

struct once {
    const struct scope *scope;
    bool keyed;
    struct tag key;
    struct tag request;
};

/* Keys of different realms have nothing to do with each other. `request` has the field
 * `idempotency_key`. */
int once_prepare(struct once *once, const struct scope *scope, const char *realm,
                 const pd_caller *caller, const ProtobufCMessage *request, pd_error *err);

/* Counts something more as part of the request. */
void once_include(struct once *once, struct span more);

/* Whether the key has been used, for whatever request: 1 or 0. */
int once_is_used(pd_db_transaction *transaction, const struct once *once, pd_error *err);

/* Returns 1 with the first call's result in `response`, or 0 if this is the first. */
int once_recall(pd_db_transaction *transaction, const struct once *once, ProtobufCMessage *response,
                pd_arena *arena, pd_error *err);
void once_remember(pd_db_transaction *transaction, const struct once *once,
                   const ProtobufCMessage *response);
