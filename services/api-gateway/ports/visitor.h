/* What a request for a port says of itself: where it goes, and by which token. */
#pragma once

#include "common/http/exchange.h"
#include "services/api-gateway/dispatch/port_url.h"

#define PORT_COOKIE "paddock-port"
/* With this prefix, no other sandbox's page can set it. */
#define SECURE_PORT_COOKIE "__Host-" PORT_COOKIE

struct visitor {
    struct port_address address;
    bool by_name; /* otherwise by E2B's headers, and so on the API's own origin */
    bool secure;  /* as the client sees it */
    const char *token;
    const char *access_token; /* what it shows as the sandbox's own, or NULL */
    /* A browser opens a page with the token in the URL. It is to trade that for a cookie. */
    bool wants_cookie;
    const char *target; /* the path and the query, without the token */
};

/* Whether the request is for a port other than envd's. If so, fills in `visitor`, with text in the
 * exchange's arena. */
bool visitor_read(pd_http_exchange *exchange, const struct port_domain *domain,
                  struct visitor *visitor);

/* `url` without the token in its query. `token` may be NULL; it gets the last one, if any. */
char *url_without_token(const char *url, pd_arena *arena, const char **token);

/* The name of the "name=value" with which `cookie` starts is one of the gateway's. */
bool is_port_cookie(const char *cookie);
