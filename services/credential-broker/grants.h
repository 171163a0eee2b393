/* Checks the egress grants that gateways show, for any number of threads. A gateway shows the same
 * grant twice a second, so a signature that was good is remembered until it expires. */
#pragma once

#include "common/token/egress_grant.h"

typedef struct grants grants;

/* `key` must outlast the result. */
grants *grants_new(const pd_token_key *key);
void grants_free(grants *verifier);
PD_DEFINE_CLEANUP(grants, grants_free)

/* Fills `grant`, with text in `arena`. `host` is the one in the caller's certificate. */
int grants_check(grants *verifier, const char *text, const char *host, int64_t now_ms,
                 pd_egress_grant *grant, pd_arena *arena, pd_error *err);
