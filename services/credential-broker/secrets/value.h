/* Secrets' values: what they may be, and their stored form. No error quotes one. */
#pragma once

#include "paddock/v1/secrets.pb-c.h"
#include "services/credential-broker/keys/envelope.h"

#define MAX_VALUE_BYTES (8 * PD_KIB)

/* `value` may be NULL, which is an error. */
int value_check(const Paddock__V1__SecretValue *value, Paddock__V1__SecretKind *kind,
                pd_error *err);

/* An envelope opens only in the place for which it was sealed. */
struct value_place {
    const char *tenant_id;
    const char *secret_id;
    uint32_t version;
};

ProtobufCBinaryData value_seal(const struct tenant_key *key, struct value_place place,
                               const Paddock__V1__SecretValue *value, pd_arena *arena);
int value_open(const struct tenant_key *key, struct value_place place, ProtobufCBinaryData sealed,
               Paddock__V1__SecretValue **value, pd_arena *arena, pd_error *err);
