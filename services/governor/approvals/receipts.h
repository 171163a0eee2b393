/* Public calls that do their work once for each idempotency key. */
#pragma once

#include "common/call/caller.h"
#include "common/db/db.h"
#include "services/governor/keys.h"

struct receipt {
    const pd_caller *caller;
    const ProtobufCMessage *request;
    pd_arena *arena;
    pd_db_work *work;
    void *user;
    /* The work may set it. A repeat, for which the work does not run, gets the first call's. */
    const char *result;
    const record_key *key; /* the tenant's, for the work */
};

/* Runs the work in a transaction, which holds the lock of the caller's tenant. */
int receipt_run(pd_db *db, tenant_keys *keys, struct receipt *call, pd_error *err);
