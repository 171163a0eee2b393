/* Tokens that open ports' URLs: "pt1_<port>_<expiry>_<signature>". They are signed with the
 * sandbox's access token, so nothing is stored, and they tell nothing of it. */
#pragma once

#include "common/base/arena.h"
#include "services/api-gateway/dispatch/policy.h"

#define PORT_TOKEN_PREFIX "pt1_"

struct port_claim {
    uint32_t port;     /* 0 for all */
    uint64_t expire_s; /* Unix time; 0 for never */
};

char *port_token_sign(const sandbox_record *sandbox, struct port_claim claim, pd_arena *arena);

/* Whether the port is public or `token`, which may be NULL, opens it. A refusal is
 * PD_UNAUTHENTICATED with reason PORT_TOKEN_INVALID. */
int port_token_check(const sandbox_record *sandbox, uint32_t port, const char *token,
                     int64_t wall_ms, pd_error *err);
