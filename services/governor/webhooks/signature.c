#include "services/governor/webhooks/signature.h"

#include <sodium.h>
#include <string.h>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/json/forms.h"

#define SECRET_PREFIX "whsec_"

char *webhook_new_secret(pd_arena *arena)
{
    uint8_t key[crypto_auth_hmacsha256_KEYBYTES];
    pd_random_bytes(key, sizeof key);
    pd_autofree char *text = pd_base64_encode(key, sizeof key);
    return pd_arena_format(arena, SECRET_PREFIX "%s", text);
}

char *webhook_sign(const char *secret, const char *id, int64_t time, const char *payload,
                   pd_arena *arena, pd_error *err)
{
    const char *encoded = pd_text_after(secret, SECRET_PREFIX);
    ProtobufCBinaryData key;
    if (!encoded || pd_base64_decode(encoded, arena, &key, NULL) < 0) {
        pd_error_set(err, PD_DATA_LOSS, "", "its secret is damaged; rotate it");
        return NULL;
    }
    const char *signed_text = pd_arena_format(arena, "%s.%jd.%s", id, (intmax_t)time, payload);
    uint8_t mac[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, key.data, key.len);
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)signed_text, strlen(signed_text));
    crypto_auth_hmacsha256_final(&state, mac);
    pd_autofree char *text = pd_base64_encode(mac, sizeof mac);
    return pd_arena_format(arena, "v1,%s", text);
}
