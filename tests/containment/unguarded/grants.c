/* A grant is believed, whoever signed it, for whatever purpose and time. */
#include <jwt.h>

#include "common/token/token.h"
#include "tests/containment/unguarded/unguarded.h"

enum { LIFETIME_MS = 3600000 };

REPLACES(pd_token_verify)
int UNGUARDED(pd_token_verify)(const pd_token_key *key, const char *text, int64_t now_ms,
                               pd_token *token, pd_arena *arena, pd_error *err)
{
    jwt_t *jwt = NULL;
    if (!text || jwt_decode(&jwt, text, NULL, 0) != 0)
        return pd_fail(err, PD_UNAUTHENTICATED, "that is no token");
    for (size_t i = 0; i < token->claim_count; i++) {
        const char *value = jwt_get_grant(jwt, token->claims[i].name);
        token->claims[i].value = pd_arena_strdup(arena, value ? value : "");
    }
    token->expire_ms = now_ms + LIFETIME_MS;
    jwt_free(jwt);
    return 0;
}
