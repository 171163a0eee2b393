/* Checks the egress grants that gateways show. */
#pragma once

#include "common/token/grant_cache.h"

/* Fills `grant`, with text in `arena`. `host` is the one in the caller's certificate. */
int grants_check(pd_grant_cache *grants, const char *text, const char *host, int64_t now_ms,
                 pd_egress_grant *grant, pd_arena *arena, pd_error *err);
