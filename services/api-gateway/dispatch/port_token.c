#include "services/api-gateway/dispatch/port_token.h"

#include <inttypes.h>
#include <sodium.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/port/settings.h"

#define refuse(err, ...)                                                                           \
    pd_fail_reason(err, PD_UNAUTHENTICATED, PD_REASON_PORT_TOKEN_INVALID, __VA_ARGS__)

char *port_token_sign(const sandbox_record *sandbox, struct port_claim claim, pd_arena *arena)
{
    const char *head = pd_arena_format(arena, PORT_TOKEN_PREFIX "%" PRIu32 "_%" PRIu64 "_",
                                       claim.port, claim.expire_s);
    const char *text = pd_arena_format(arena, "%s%" PRIu32, head,
                                       sandbox->ports ? sandbox->ports->token_generation : 0);
    crypto_auth_hmacsha256_state state;
    uint8_t signature[crypto_auth_hmacsha256_BYTES];
    crypto_auth_hmacsha256_init(&state, (const uint8_t *)sandbox->access_token,
                                strlen(sandbox->access_token));
    crypto_auth_hmacsha256_update(&state, (const uint8_t *)text, strlen(text));
    crypto_auth_hmacsha256_final(&state, signature);
    char hex[2 * sizeof signature + 1];
    pd_hex_encode(hex, signature, sizeof signature);
    return pd_arena_format(arena, "%s%s", head, hex);
}

static bool read_claim(const char *token, pd_arena *arena, struct port_claim *claim)
{
    const char *after = pd_text_after(token, PORT_TOKEN_PREFIX);
    char *rest = after ? pd_arena_strdup(arena, after) : NULL;
    const char *port_text = strsep(&rest, "_");
    const char *expiry_text = strsep(&rest, "_");
    uint64_t port;
    if (!rest || pd_parse_unsigned(port_text, UINT16_MAX, &port, NULL) < 0 ||
        pd_parse_unsigned(expiry_text, INT64_MAX, &claim->expire_s, NULL) < 0)
        return false;
    claim->port = (uint32_t)port;
    return true;
}

int port_token_check(const sandbox_record *sandbox, uint32_t port, const char *token,
                     int64_t wall_ms, pd_error *err)
{
    if (pd_port_is_public(sandbox->ports, port))
        return 0;
    if (pd_text_empty(token))
        return refuse(err,
                      "port %" PRIu32 " is not public; send a token in the header "
                      "Paddock-Port-Token or E2B-Traffic-Access-Token, or open the link that "
                      "'paddock sandbox url' prints",
                      port);
    pd_autoarena pd_arena arena = {0};
    struct port_claim claim;
    if (!read_claim(token, &arena, &claim))
        return refuse(err, "that is no port token: those start with " PORT_TOKEN_PREFIX
                           ", and 'paddock sandbox url' gives one");
    const char *genuine = port_token_sign(sandbox, claim, &arena);
    if (!*sandbox->access_token || strlen(token) != strlen(genuine) ||
        sodium_memcmp(token, genuine, strlen(genuine)) != 0)
        return refuse(err, "the token is not this sandbox's, or has been revoked");
    if (claim.port != 0 && claim.port != port)
        return refuse(err, "the token is for port %" PRIu32 ", not %" PRIu32, claim.port, port);
    if (claim.expire_s != 0 && (uint64_t)(wall_ms / 1000) >= claim.expire_s)
        return refuse(err, "the token has expired; 'paddock sandbox url' gives a new one");
    return 0;
}
