/* One sandbox's secrets, which it leases from the broker while they are in use. */
#pragma once

#include "services/egress-gateway/base/sandbox.h"
#include "services/egress-gateway/base/uplink.h"

keyring *keyring_new(sandbox *owner, uplink *gateway);
/* After every loan and wait is over. Wipes the values. */
void keyring_free(keyring *secrets);

/* The sandbox has a new policy. Loans of secrets that it no longer names are revoked at once. */
void keyring_review(keyring *secrets);

typedef struct keyring_wait keyring_wait;

/* NULL if keyring_concerns can be believed now. Otherwise `ready` runs once the broker has answered
 * or failed to. A sandbox without secrets never waits. */
keyring_wait *keyring_learn(keyring *secrets, pd_callback *ready, void *user);
/* Only before `ready` has run. Accepts NULL. */
void keyring_wait_cancel(keyring_wait *wait);

/* Whether a binding or a header rule names `host`, or that is not known. HTTP to it must then be
 * inspected even where the policy would relay it, and it gets a stand-in address. */
bool keyring_concerns(const keyring *secrets, const char *host);
