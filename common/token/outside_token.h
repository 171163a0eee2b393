/* JWTs that others have signed, with the keys of a set. libjwt cannot serve: it knows no key sets,
 * PSS or EdDSA, and refuses every `typ` but "JWT". Each failure is PD_UNAUTHENTICATED. */
#pragma once

#include "common/token/jwk.h"

/* Nothing in it may be believed until both checks below have passed. */
typedef struct pd_outside_token {
    json_t *header;
    json_t *claims;
    pd_buffer signed_text; /* the same for every signature of this token */
    pd_buffer signature;
    const struct pd_algorithm *algorithm;
} pd_outside_token;

/* Takes it apart. Of the algorithms, only RS, PS and ES with 256, 384 or 512, and EdDSA pass. Keys
 * and URLs in its header are never used. `token` needs pd_outside_token_done after a failure too.
 */
int pd_outside_token_read(const char *text, pd_outside_token *token, pd_error *err);
void pd_outside_token_done(pd_outside_token *token);
#define pd_autooutside pd_cleanup(pd_outside_token_done)

/* `keys` is from pd_jwks_parse. `lacks_key` says after a failure that a newer set might help. */
int pd_outside_token_check_signature(const pd_outside_token *token, const json_t *keys,
                                     bool *lacks_key, pd_error *err);

typedef struct pd_expected_claims {
    const char *issuer;
    char *const *audiences; /* one of them */
    size_t audience_count;
    int64_t now_ms;
} pd_expected_claims;

/* Checks `iss`, `aud`, `exp`, `nbf` and `iat`, and gives the expiry in Unix time. */
int pd_outside_token_check_claims(const pd_outside_token *token, pd_expected_claims expected,
                                  int64_t *expire_ms, pd_error *err);
