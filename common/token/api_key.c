#include "common/token/api_key.h"

#include <openssl/sha.h>
#include <string.h>

#include "common/base/random.h"
#include "common/base/text.h"

#define DIGITS (PD_API_KEY_SIZE - sizeof PD_API_KEY_PREFIX)

void pd_api_key_generate(char key[PD_API_KEY_SIZE])
{
    uint8_t bytes[DIGITS / 2];
    pd_random_bytes(bytes, sizeof bytes);
    pd_text_copy(key, PD_API_KEY_SIZE, PD_API_KEY_PREFIX);
    pd_hex_encode(key + strlen(PD_API_KEY_PREFIX), bytes, sizeof bytes);
}

bool pd_api_key_well_formed(const char *text)
{
    const char *digits = text ? pd_text_after(text, PD_API_KEY_PREFIX) : NULL;
    return pd_is_hex(digits, DIGITS);
}

void pd_api_key_hash(const char *key, uint8_t hash[PD_API_KEY_HASH_SIZE])
{
    SHA256((const uint8_t *)key, strlen(key), hash);
}
