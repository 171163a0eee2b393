/* The keys under which tenants' approvals and webhooks are stored. They are the broker's, and are
 * kept in memory while they are in use. For any thread. */
#pragma once

#include "common/db/value.h"
#include "common/rpc/client.h"
#include "common/seal/envelope.h"

typedef struct tenant_keys tenant_keys;

typedef struct record_key {
    uint8_t bytes[PD_ENVELOPE_KEY_SIZE];
} record_key;

/* `broker` must outlast them. */
tenant_keys *tenant_keys_new(pd_rpc_channel *broker);
void tenant_keys_free(tenant_keys *self);

/* A copy in `arena`. PD_NOT_FOUND if the tenant has been deleted, and else PD_UNAVAILABLE; either
 * message is fit for the tenant. */
const record_key *tenant_keys_get(tenant_keys *self, const char *tenant_id, pd_arena *arena,
                                  pd_error *err);

/* Forgets those that were last used before then, on pd_monotonic_ms. */
void tenant_keys_forget(tenant_keys *self, int64_t before_ms);

/* A column is sealed for its row, which `name` tells from the tenant's others. */
typedef struct record_label {
    const char *column;
    const char *name;
} record_label;

/* For a bytea column. It lives in `arena`. */
pd_db_value record_seal(const record_key *key, record_label label, ProtobufCBinaryData content,
                        pd_arena *arena);

ProtobufCBinaryData record_next_bytes(pd_db_rows *rows);

/* The content has a NUL after it. */
int record_open(const record_key *key, record_label label, ProtobufCBinaryData sealed,
                ProtobufCBinaryData *content, pd_arena *arena, pd_error *err);
char *record_open_text(const record_key *key, record_label label, ProtobufCBinaryData sealed,
                       pd_arena *arena, pd_error *err);
