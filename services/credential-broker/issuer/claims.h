/* What a sandbox's identity token says. Time is cut into periods, and a token depends only on its
 * period, so at any moment just two are valid: the one that is sent, and the one before, which can
 * then be scrubbed too. */
#pragma once

#include "common/json/json.h"
#include "common/token/egress_grant.h"

#define TOKEN_PERIOD_SECONDS 135
/* For verifiers whose clocks are behind. A token lasts for this and two periods: five minutes. */
#define TOKEN_BACKDATING_SECONDS 30

/* `base` is the setting issuer.url. */
char *claims_issuer(const char *base, const char *tenant_id, pd_arena *arena);

/* Appends the token's header and claims, as they are signed. */
void claims_write(pd_buffer *out, const char *base, const char *key_id,
                  const pd_egress_grant *grant, const char *audience, int64_t period);
