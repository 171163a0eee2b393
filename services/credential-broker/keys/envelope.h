/* Envelopes (common/seal/envelope.h) under a tenant's subkey for them. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "common/base/arena.h"
#include "services/credential-broker/keys/wrap.h"

ProtobufCBinaryData envelope_seal(const struct tenant_key *key, const char *label,
                                  const void *content, size_t length, pd_arena *arena);

/* The content has a NUL after it. PD_DATA_LOSS if the envelope has been changed, or was sealed with
 * another key or label. */
int envelope_open(const struct tenant_key *key, const char *label, ProtobufCBinaryData envelope,
                  ProtobufCBinaryData *content, pd_arena *arena, pd_error *err);
