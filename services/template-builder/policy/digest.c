#include "services/template-builder/policy/digest.h"

#include <sodium.h>
#include <string.h>

#include "common/base/text.h"
#include "common/json/json.h"

char *digest_of_texts(const char *const *texts, pd_arena *arena)
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    for (; *texts; texts++)
        crypto_hash_sha256_update(&state, (const uint8_t *)*texts, strlen(*texts) + 1);
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_final(&state, digest);
    char *hex = pd_arena_alloc(arena, 2 * sizeof digest + 1);
    pd_hex_encode(hex, digest, sizeof digest);
    return hex;
}

char *digest_of_message(const void *message, pd_arena *arena)
{
    pd_auto(json_t) json_t *value = message ? pd_json_from_message(message, 0) : json_object();
    pd_autofree char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS);
    pd_assert(text);
    return DIGEST_OF(arena, text);
}
