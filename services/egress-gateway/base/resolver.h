/* A tenant's DNS lookups outside, through c-ares. Names are asked as they are, with no search
 * domains. Answers are cached, and those who want the same one share a query. */
#pragma once

#include "services/egress-gateway/base/sandbox.h"

#define DNS_TYPE_A 1
#define LOOKUP_MAX_ADDRESSES 16

typedef struct resolver resolver;
typedef struct lookup lookup;

/* It reads files, so make it before the process is confined. It has no servers yet. */
resolver *resolver_new(pd_loop *loop, pd_error *err);
/* After every lookup is over. Accepts NULL. */
void resolver_free(resolver *names);

/* Uses `servers`, as "192.0.2.53", "192.0.2.53:5353" or "[2001:db8::53]:53", or if there are none,
 * those in the text of a resolv.conf. After a failure it has no servers. */
int resolver_configure(resolver *names, char *const *servers, size_t count, const char *resolv_conf,
                       pd_error *err);

typedef enum lookup_outcome {
    LOOKUP_FOUND, /* the name exists, if perhaps without such records */
    LOOKUP_NO_SUCH_NAME,
    LOOKUP_FAILED,
} lookup_outcome;

typedef struct lookup_result {
    lookup_outcome outcome;
    const char *failure; /* why LOOKUP_FAILED */
    uint32_t ttl;        /* the seconds that are left */
    /* For DNS_TYPE_A: the addresses, and those that answers of the last hour had. */
    uint32_t addresses[LOOKUP_MAX_ADDRESSES];
    size_t count;
    uint32_t recent[4 * LOOKUP_MAX_ADDRESSES];
    size_t recent_count;
    /* For other types: the server's whole reply if it has records, else NULL. */
    const uint8_t *message;
    size_t length;
} lookup_result;

/* The result lasts until this returns, and the lookup is over. */
typedef void lookup_done(void *user, const lookup_result *result);

/* Asks whatever it is told to, so judge `host` first. The static hosts of `policy`, which may be
 * NULL, take the place of the servers. `done` runs later, within 15 seconds. */
lookup *lookup_start(resolver *names, const pd_policy *policy, const char *host, uint16_t type,
                     lookup_done *done, void *user);
/* Only before `done` has run. Accepts NULL. */
void lookup_cancel(lookup *asked);
