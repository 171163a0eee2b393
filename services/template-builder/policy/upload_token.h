/* Tokens that let their bearer write one upload: "pdu1_<tenant>_<expiry>_<signature>_<key>". Each
 * tenant has a secret that signs them, so no token is stored. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"
#include "common/base/error.h"

struct upload_secret {
    uint8_t bytes[32];
};

struct upload_claim {
    const char *tenant_id;
    const char *key;
    uint64_t expire_ms; /* Unix time */
};

char *upload_token_sign(const struct upload_secret *secret, const struct upload_claim *claim,
                        pd_arena *arena);

/* What a token says of itself. Nothing of it is proven before upload_token_check. Both fail with
 * PD_UNAUTHENTICATED. */
int upload_token_read(const char *token, pd_arena *arena, struct upload_claim *claim,
                      pd_error *err);

/* `secret` is that of the claim's tenant, or NULL if it has none. */
int upload_token_check(const char *token, const struct upload_claim *claim,
                       const struct upload_secret *secret, int64_t wall_ms, pd_error *err);
