/* Connections to the outside. */
#pragma once

#include "common/http/socket.h"
#include "paddock/internal/v1/proxy.pb-c.h"
#include "services/egress-gateway/base/resolver.h"

/* One for the tenant. `names` must outlast it. Until it is configured, it trusts no certificate. */
dialer *dialer_new(resolver *names);
/* After every dial is over. Accepts NULL. */
void dialer_free(dialer *outside);
/* Takes the trusted CAs and the upstream proxy. After a failure it connects to nothing. */
int dialer_configure(dialer *outside,
                     const Paddock__Internal__V1__GatewayToProxy__Configure *settings,
                     pd_error *err);

typedef struct dial dial;

typedef struct dial_target {
    const char *host; /* or NULL */
    /* What the guest connected to. With a host, it must be that name's stand-in, or one of the
     * addresses that the gateway itself finds for it. */
    uint32_t destination;
    uint16_t port;
    bool tls;         /* verified, for `host` */
    bool offer_http2; /* by ALPN */
} dial_target;

typedef struct dial_result {
    /* The callee takes it, and gives it a callback. It reads to the end, and counts against the
     * sandbox's limits. NULL on failure, which is PD_PERMISSION_DENIED if policy or a closed range
     * was the cause, and PD_RESOURCE_EXHAUSTED if the sandbox has too many connections. */
    pd_socket *socket;
    pd_error failure;
    const char *rule; /* that refused it, or NULL */
    uint32_t address; /* if it came that far */
    bool http2;
} dial_result;

/* Resolves the host, has the sandbox's policy judge each address, and connects to one that passes,
 * through the upstream proxy if there is one. `done` runs later, within 30 seconds. */
dial *dial_start(sandbox *owner, const dial_target *target,
                 void (*done)(void *user, dial_result *result), void *user);
/* Only before `done` has run. Accepts NULL. */
void dial_cancel(dial *attempt);
