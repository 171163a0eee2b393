#include "common/seal/envelope.h"

#include <sodium.h>
#include <string.h>

enum {
    VERSION = 1,
    NONCE_AT = 1,
    SEALED_AT = NONCE_AT + crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
    TAG_SIZE = crypto_aead_xchacha20poly1305_ietf_ABYTES,
    BLOCK_SIZE = 64,
};

ProtobufCBinaryData pd_envelope_seal(const uint8_t key[PD_ENVELOPE_KEY_SIZE], const char *label,
                                     ProtobufCBinaryData content, pd_arena *arena)
{
    size_t length = content.len;
    pd_autofree char *associated = pd_format("%c%s", VERSION, label);
    uint8_t *envelope = pd_arena_alloc(arena, SEALED_AT + length + BLOCK_SIZE + TAG_SIZE);
    uint8_t *sealed = envelope + SEALED_AT;
    envelope[0] = VERSION;
    randombytes_buf(envelope + NONCE_AT, SEALED_AT - NONCE_AT);
    if (length > 0)
        memcpy(sealed, content.data, length);
    size_t padded;
    pd_assert(sodium_pad(&padded, sealed, length, BLOCK_SIZE, length + BLOCK_SIZE) == 0);
    crypto_aead_xchacha20poly1305_ietf_encrypt(sealed, NULL, sealed, padded,
                                               (const uint8_t *)associated, strlen(associated),
                                               NULL, envelope + NONCE_AT, key);
    return (ProtobufCBinaryData){SEALED_AT + padded + TAG_SIZE, envelope};
}

int pd_envelope_open(const uint8_t key[PD_ENVELOPE_KEY_SIZE], const char *label,
                     ProtobufCBinaryData envelope, ProtobufCBinaryData *content, pd_arena *arena,
                     pd_error *err)
{
    if (envelope.len > 0 && envelope.data[0] > VERSION)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "it has format %d, and this release knows only up to %d", envelope.data[0],
                       VERSION);
    pd_autofree char *associated = pd_format("%c%s", VERSION, label);
    unsigned long long padded;
    content->data = pd_arena_alloc(arena, envelope.len);
    if (envelope.len < SEALED_AT || envelope.data[0] != VERSION ||
        crypto_aead_xchacha20poly1305_ietf_decrypt(
            content->data, &padded, NULL, envelope.data + SEALED_AT, envelope.len - SEALED_AT,
            (const uint8_t *)associated, strlen(associated), envelope.data + NONCE_AT, key) != 0 ||
        sodium_unpad(&content->len, content->data, padded, BLOCK_SIZE) != 0)
        return pd_fail(err, PD_DATA_LOSS, "it is damaged");
    content->data[content->len] = '\0';
    return 0;
}
