/* Reads a provider's signing keys, by OpenID Connect Discovery. It blocks. */
#pragma once

#include "common/web/web.h"
#include "paddock/v1/identity.pb-c.h"

/* For each of its two requests. */
#define DISCOVERY_TIMEOUT_MS 4000

/* A key set that pd_jwks_parse takes, in `arena`: the provider's own `jwks` if it has one. */
const char *discovery_read_keys(pd_web *web, const Paddock__V1__Provider *provider, pd_arena *arena,
                                pd_error *err);
