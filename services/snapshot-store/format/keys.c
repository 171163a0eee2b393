#include "services/snapshot-store/format/keys.h"

#include <sodium.h>
#include <string.h>

#define KDF_CONTEXT "pdstore1"
enum { NAMING_KEY = 1, SEALING_KEY = 2, TAGGING_KEY = 3 };
enum { NONCE_SIZE = crypto_aead_xchacha20poly1305_ietf_NPUBBYTES };

_Static_assert(SEAL_OVERHEAD == NONCE_SIZE + crypto_aead_xchacha20poly1305_ietf_ABYTES, "");

void keys_derive(const uint8_t storage_key[STORAGE_KEY_SIZE], bool shared, struct keys *keys)
{
    crypto_kdf_derive_from_key(keys->naming, sizeof keys->naming, NAMING_KEY, KDF_CONTEXT,
                               storage_key);
    crypto_kdf_derive_from_key(keys->sealing, sizeof keys->sealing, SEALING_KEY, KDF_CONTEXT,
                               storage_key);
    crypto_kdf_derive_from_key(keys->tagging, sizeof keys->tagging, TAGGING_KEY, KDF_CONTEXT,
                               storage_key);
    keys->shared = shared;
}

struct digest digest_of(const void *data, size_t length)
{
    struct digest digest;
    crypto_generichash(digest.bytes, sizeof digest, data, length, NULL, 0);
    return digest;
}

struct name keys_name(const struct keys *keys, const struct digest *digest)
{
    struct name name;
    crypto_generichash(name.bytes, sizeof name, digest->bytes, sizeof *digest, keys->naming,
                       sizeof keys->naming);
    uint8_t *last = &name.bytes[NAME_BYTES - 1];
    *last = (*last & ~NAME_SHARED) | NAME_PRESENT | (keys->shared ? NAME_SHARED : 0);
    return name;
}

struct tag keys_tag(const struct keys *keys, const char *context, struct span data)
{
    struct tag tag;
    crypto_generichash_state state;
    crypto_generichash_init(&state, keys->tagging, sizeof keys->tagging, sizeof tag);
    crypto_generichash_update(&state, (const uint8_t *)context, strlen(context) + 1);
    crypto_generichash_update(&state, data.data, data.length);
    crypto_generichash_final(&state, tag.bytes, sizeof tag);
    return tag;
}

void keys_seal(const struct keys *keys, struct span context, struct span plain, pd_buffer *out)
{
    uint8_t *nonce = pd_buffer_reserve(out, plain.length + SEAL_OVERHEAD);
    randombytes_buf(nonce, NONCE_SIZE);
    crypto_aead_xchacha20poly1305_ietf_encrypt(nonce + NONCE_SIZE, NULL, plain.data, plain.length,
                                               context.data, context.length, NULL, nonce,
                                               keys->sealing);
    pd_buffer_commit(out, plain.length + SEAL_OVERHEAD);
}

bool keys_unseal(const struct keys *keys, struct span context, struct span sealed, pd_buffer *out)
{
    if (sealed.length < SEAL_OVERHEAD)
        return false;
    const uint8_t *nonce = sealed.data;
    if (crypto_aead_xchacha20poly1305_ietf_decrypt(
            pd_buffer_reserve(out, sealed.length), NULL, NULL, nonce + NONCE_SIZE,
            sealed.length - NONCE_SIZE, context.data, context.length, nonce, keys->sealing) != 0)
        return false;
    pd_buffer_commit(out, sealed.length - SEAL_OVERHEAD);
    return true;
}
