/* All that a guest needs in order to trust an interception CA. Guests have no cryptography of
 * Paddock's, so the host prepares it. */
#pragma once

#include "common/base/arena.h"
#include "paddock/internal/v1/guest.pb-c.h"

/* With the truststore that repeats them, they fit in one message to the agent. */
#define TRUST_MAX_ROOTS_SIZE (3 * PD_MIB / 2)

typedef Paddock__Internal__V1__InstallTrustRequest trust_kit;

/* In `arena`, or NULL. Both texts are PEM, and only their certificates reach the kit. */
trust_kit *trust_kit_make(const char *authority, const char *public_roots, pd_arena *arena,
                          pd_error *err);
