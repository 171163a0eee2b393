/* Whom a request is for. Its TLS name, its Host and the address that the guest connected to must
 * agree, or an allowed name could carry requests to any other. */
#pragma once

#include "common/policy/match.h"

/* What a connection has said before its requests. */
typedef struct envelope {
    const char *server_name; /* from TLS, as sent; or NULL */
    uint32_t destination;
    uint16_t port;
} envelope;

typedef struct addressee {
    const char *host;      /* in normal form; NULL if the request is for an address */
    const char *authority; /* what the server is given as Host */
    const char *label;     /* for the log: the name, or else the address */
} addressee;

/* Fails with PD_INVALID_ARGUMENT if `authority` cannot be read, and with PD_PERMISSION_DENIED if
 * the three disagree. It sets `label` in any case. An address is checked against a name only if it
 * is a stand-in: the dialer does the rest. */
int addressee_find(const envelope *outside, const char *authority, pd_arena *arena,
                   addressee *found, pd_error *err);

/* For a connection whose request could not be read. */
const char *envelope_label(const envelope *outside, pd_arena *arena);
