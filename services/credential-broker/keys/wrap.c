#include "services/credential-broker/keys/wrap.h"

#include <sodium.h>
#include <string.h>

enum {
    VERSION = 1,
    NONCE_AT = 1,
    SEALED_AT = NONCE_AT + crypto_aead_xchacha20poly1305_ietf_NPUBBYTES,
};

_Static_assert(WRAPPED_KEY_SIZE == SEALED_AT + KEY_SIZE + crypto_aead_xchacha20poly1305_ietf_ABYTES,
               "the parts of a wrapped key fill it");

void tenant_key_wipe(struct tenant_key *key)
{
    sodium_memzero(key, sizeof *key);
}

void derive_subkey(const struct tenant_key *key, enum subkey_purpose purpose,
                   struct tenant_key *subkey)
{
    crypto_kdf_derive_from_key(subkey->bytes, sizeof subkey->bytes, purpose, "pdtenant",
                               key->bytes);
}

static char *label_for(const char *tenant_id)
{
    return pd_format("%c%s", VERSION, tenant_id);
}

struct wrapped_key wrap_key(const pd_master_key *master, const char *tenant_id,
                            const struct tenant_key *key)
{
    pd_autofree char *label = label_for(tenant_id);
    struct wrapped_key wrapped = {{VERSION}};
    randombytes_buf(wrapped.bytes + NONCE_AT, SEALED_AT - NONCE_AT);
    crypto_aead_xchacha20poly1305_ietf_encrypt(
        wrapped.bytes + SEALED_AT, NULL, key->bytes, sizeof key->bytes, (const uint8_t *)label,
        strlen(label), NULL, wrapped.bytes + NONCE_AT, master->wrapping_key);
    return wrapped;
}

int unwrap_key(const pd_master_key *master, const char *tenant_id, const uint8_t *wrapped,
               size_t length, struct tenant_key *key, pd_error *err)
{
    if (length > 0 && wrapped[0] > VERSION)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the key of tenant '%s' has format %d, and this release knows only up to "
                       "%d; run a newer credential-broker",
                       tenant_id, wrapped[0], VERSION);
    pd_autofree char *label = label_for(tenant_id);
    if (length != WRAPPED_KEY_SIZE || wrapped[0] != VERSION ||
        crypto_aead_xchacha20poly1305_ietf_decrypt(
            key->bytes, NULL, NULL, wrapped + SEALED_AT, length - SEALED_AT, (const uint8_t *)label,
            strlen(label), wrapped + NONCE_AT, master->wrapping_key) != 0)
        return pd_fail(err, PD_DATA_LOSS,
                       "the stored key of tenant '%s' is damaged; restore the credential-broker's "
                       "database from a backup, or delete the tenant",
                       tenant_id);
    return 0;
}
