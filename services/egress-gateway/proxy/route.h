/* What becomes of a guest's TCP connection. These decisions are pure. */
#pragma once

#include "common/policy/policy.h"
#include "services/egress-gateway/base/address.h"
#include "services/egress-gateway/proxy/opening.h"

/* What is known of a connection so far. */
typedef struct approach {
    endpoint destination;
    char given_for[PD_HOST_SIZE]; /* the name whose lookup gave that address, or empty */
    opening first;
    uint32_t reached; /* where the gateway has connected for it, or 0 */
} approach;

/* The name that best describes it, or NULL. */
const char *approach_name(const approach *seen);

typedef enum route_way {
    ROUTE_REFUSE,
    ROUTE_RELAY,
    ROUTE_INSPECT, /* also for what is denied, which thus gets a readable answer */
} route_way;

typedef struct route {
    route_way way;
    /* The destination is allowed. If it is refused all the same, other bytes could have passed. */
    bool allowed;
    const char *dial_host; /* in the approach; NULL to relay to the address itself */
    const char *rule;
    const char *detail; /* unless it is relayed: why not, if the policy is the cause */
} route;

/* `wants_secrets`: a secret concerns its name. The route lasts as long as all the arguments. */
route route_choose(const pd_policy *policy, const approach *seen, bool wants_secrets,
                   pd_arena *arena);

/* False for all but port 53, and there if one of the sandbox's rules names address and port. */
bool route_is_own_dns(const pd_policy *policy, endpoint destination, bool udp);

/* Whether the server speaks first in the protocol that is usual on this port. */
bool route_server_speaks_first(uint16_t port);
