/* The proxy's own certificate authority: a key that never leaves this process, which the broker
 * certifies for a day. It gets a new one when half of that has passed. */
#pragma once

#include <openssl/ssl.h>

#include "services/egress-gateway/base/uplink.h"

typedef struct authority authority;

authority *authority_new(uplink *gateway);
/* After every wait is over. Accepts NULL. */
void authority_free(authority *signer);

/* Asks for a certificate in that sandbox's name if one is due, so that nobody need wait later. */
void authority_maintain(authority *signer, const char *sandbox_id);

/* To cancel it, unlink it. */
typedef struct authority_wait {
    pd_list link;
    void (*ready)(void *user, const pd_error *failure);
    void *user;
} authority_wait;

/* False if it can sign now. Otherwise `ready` runs later. */
bool authority_await(authority *signer, const char *sandbox_id, authority_wait *wait);

/* The server's side of a handshake, as `name` or an address. */
SSL *authority_accept(authority *signer, const char *name, pd_error *err);
