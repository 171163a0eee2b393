/* Who makes a public call, as the api-gateway tells the service behind it. */
#pragma once

#include "common/call/rights.h"
#include "common/rpc/server.h"

#define PD_MAX_IDEMPOTENCY_KEY_BYTES 255

typedef struct pd_caller {
    const char *tenant_id;
    const char *key_id;
    Paddock__V1__Role role;
    const char *owner;     /* pd_caller_of gives "" for a key that has none */
    const pd_chain *chain; /* from pd_caller_of it is never NULL; a volume's token has no links */
} pd_caller;

/* Reads the gateway's headers, and checks the method's role once more. Borrows from `context`. */
int pd_caller_of(const pd_rpc_context *context, pd_caller *caller, pd_error *err);

/* The request's `idempotency_key`; "" if it has none, and NULL if it is too long. */
const char *pd_idempotency_key(const ProtobufCMessage *request, pd_error *err);

/* Text that is the same for a request and its retries, and for no other. It holds all of the
 * request, so store only a keyed digest of it. The caller frees it. */
char *pd_idempotency_text(const pd_caller *caller, const ProtobufCMessage *request);

/* Fails with PD_INVALID_ARGUMENT and reason IDEMPOTENCY_KEY_REUSED. */
int pd_idempotency_fail_reused(pd_error *err);
