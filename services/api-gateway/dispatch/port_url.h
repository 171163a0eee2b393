/* The names of ports: <port>-<sandbox id>.<domain>. */
#pragma once

#include <stdint.h>

#include "common/base/arena.h"

#define PORT_TOKEN_HEADER "paddock-port-token"
#define PORT_TOKEN_PARAMETER "paddock_port_token"

/* Its name leads to the E2B adapter, which stands in for E2B's daemon, and not into the sandbox. */
#define ENVD_PORT 49983

/* A zeroed one stands for none. */
struct port_domain {
    char name[192]; /* so that there is room for a port's label */
    int port;       /* of the gateway, as clients reach it; 0 for the scheme's */
    bool clear_text;
    bool behind_tls; /* what comes in clear text has passed through a proxy that ends TLS */
};

struct port_address {
    char sandbox_id[64];
    uint32_t port;
};

/* From "example.com", which may have a port, and "https://" or "http://" before it. */
int port_domain_parse(const char *text, struct port_domain *domain, pd_error *err);

/* As it follows a port's label: the name, and any port of the gateway's. */
const char *port_domain_text(const struct port_domain *domain, pd_arena *arena);

char *port_url(const struct port_domain *domain, const struct port_address *address,
               pd_arena *arena);

/* Whether a request's authority names a port, which is then put into `address`. Letter case, a
 * final dot and the authority's own port make no difference. */
bool port_host_parse(const struct port_domain *domain, const char *authority,
                     struct port_address *address);
