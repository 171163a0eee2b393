#include "services/template-builder/policy/upload_token.h"

#include <sodium.h>
#include <string.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/token/upload_token.h"

_Static_assert(sizeof(struct upload_secret) == crypto_auth_hmacsha256_KEYBYTES, "");

static int fail_forged(pd_error *err)
{
    return pd_fail(err, PD_UNAUTHENTICATED,
                   "the upload token is not genuine; check that it was copied whole");
}

char *upload_token_sign(const struct upload_secret *secret, const struct upload_claim *claim,
                        pd_arena *arena)
{
    const char *head = pd_arena_format(arena, PD_UPLOAD_TOKEN_PREFIX "%s_%ju_", claim->tenant_id,
                                       (uintmax_t)claim->expire_ms);
    const char *text = pd_arena_format(arena, "%s%s", head, claim->key);
    uint8_t signature[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256(signature, (const uint8_t *)text, strlen(text), secret->bytes);
    char hex[2 * sizeof signature + 1];
    pd_hex_encode(hex, signature, sizeof signature);
    return pd_arena_format(arena, "%s%s_%s", head, hex, claim->key);
}

int upload_token_read(const char *token, pd_arena *arena, struct upload_claim *claim, pd_error *err)
{
    const char *after = pd_text_after(token, PD_UPLOAD_TOKEN_PREFIX);
    char *rest = after ? pd_arena_strdup(arena, after) : NULL;
    claim->tenant_id = strsep(&rest, "_");
    const char *expiry = strsep(&rest, "_");
    strsep(&rest, "_");
    claim->key = rest;
    if (!rest || !pd_text_is_name(claim->tenant_id, PD_ID_SIZE) ||
        pd_parse_unsigned(expiry, INT64_MAX, &claim->expire_ms, NULL) < 0)
        return fail_forged(err);
    return 0;
}

int upload_token_check(const char *token, const struct upload_claim *claim,
                       const struct upload_secret *secret, int64_t wall_ms, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *genuine = secret ? upload_token_sign(secret, claim, &arena) : NULL;
    if (!genuine || strlen(token) != strlen(genuine) ||
        sodium_memcmp(token, genuine, strlen(genuine)) != 0)
        return fail_forged(err);
    if ((uint64_t)wall_ms >= claim->expire_ms)
        return pd_fail(err, PD_UNAUTHENTICATED, "the upload token has expired; ask for a new one");
    return 0;
}
