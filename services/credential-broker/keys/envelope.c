#include "services/credential-broker/keys/envelope.h"

#include "common/seal/envelope.h"

ProtobufCBinaryData envelope_seal(const struct tenant_key *key, const char *label,
                                  const void *content, size_t length, pd_arena *arena)
{
    auto_tenant_key struct tenant_key subkey;
    derive_subkey(key, SUBKEY_ENVELOPES, &subkey);
    return pd_envelope_seal(subkey.bytes, label, (ProtobufCBinaryData){length, (uint8_t *)content},
                            arena);
}

int envelope_open(const struct tenant_key *key, const char *label, ProtobufCBinaryData envelope,
                  ProtobufCBinaryData *content, pd_arena *arena, pd_error *err)
{
    auto_tenant_key struct tenant_key subkey;
    derive_subkey(key, SUBKEY_ENVELOPES, &subkey);
    pd_error cause;
    if (pd_envelope_open(subkey.bytes, label, envelope, content, arena, &cause) == 0)
        return 0;
    return pd_fail(err, cause.code, "%s; %s", cause.message,
                   cause.code == PD_DATA_LOSS
                       ? "restore the credential-broker's database from a backup"
                       : "run a newer credential-broker");
}
