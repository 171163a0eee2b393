/* What a keyring does for its loans. */
#pragma once

#include "services/egress-gateway/credentials/keyring.h"
#include "services/egress-gateway/credentials/lease.h"

/* Counted from the time of asking, so that the broker's changes take effect within a second. */
#define LEASE_MS 900
#define REFRESH_MS 450
/* How long after the last lease an exchange that has already sent a value may go on. */
#define GRACE_MS 5000

/* While a keyring has borrowers, it keeps asking the broker. */
typedef struct borrower {
    pd_list link; /* remove it to leave */
    /* The policy or the secrets have changed, or the grace has run out. `news` is the broker's new
     * answer, or NULL. Any borrower may leave meanwhile. */
    void (*review)(struct borrower *self, lease *news);
} borrower;

void keyring_join(keyring *secrets, borrower *joining);

/* The secrets that the policy uses, ended by NULL. */
const char *const *keyring_names(const keyring *secrets);

/* Whether a binding names `host`, or that is not known. */
bool keyring_is_bound_to(const keyring *secrets, const char *host);

/* The lease, if its values may be sent now; else NULL. It lasts for this turn of the loop. */
lease *keyring_lease(keyring *secrets);

/* `ready` runs once there is a lease, or keyring_failure says why not. */
keyring_wait *keyring_await(keyring *secrets, pd_callback *ready, void *user);
/* NULL unless the last question failed. */
const pd_error *keyring_failure(const keyring *secrets);
bool keyring_has_lapsed(const keyring *secrets);

uplink *keyring_uplink(const keyring *secrets);
/* The bytes of the sandbox's requests that wait to be signed. */
size_t *keyring_held_bytes(keyring *secrets);
