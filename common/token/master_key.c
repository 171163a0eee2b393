#include "common/token/master_key.h"

#include <sodium.h>
#include <string.h>

#include "common/base/text.h"

/* Stored keys depend on these. */
static const char derivation_context[] = "pdmaster";
enum { SUBKEY_ID = 1, SUBKEY_WRAPPING = 2 };

bool pd_master_key_parse(const char *line, pd_master_key *key)
{
    uint8_t secret[crypto_kdf_KEYBYTES];
    uint8_t id[crypto_kdf_BYTES_MIN];
    bool valid = strlen(line) == 2 * sizeof secret &&
                 sodium_hex2bin(secret, sizeof secret, line, strlen(line), NULL, NULL, NULL) == 0;
    if (valid) {
        crypto_kdf_derive_from_key(id, sizeof id, SUBKEY_ID, derivation_context, secret);
        pd_hex_encode(key->id, id, PD_MASTER_KEY_ID_LENGTH / 2);
        crypto_kdf_derive_from_key(key->wrapping_key, sizeof key->wrapping_key, SUBKEY_WRAPPING,
                                   derivation_context, secret);
    }
    sodium_memzero(secret, sizeof secret);
    return valid;
}
