#include "services/api-gateway/ports/visitor.h"

#include <string.h>

#include "common/base/text.h"

char *url_without_token(const char *url, pd_arena *arena, const char **token)
{
    char *rest = pd_arena_strdup(arena, url);
    pd_autobuffer pd_buffer kept = {0};
    pd_buffer_append_text(&kept, strsep(&rest, "?"));
    for (char separator = '?'; rest;) {
        const char *parameter = strsep(&rest, "&");
        const char *value = pd_text_after(parameter, PORT_TOKEN_PARAMETER "=");
        if (value && token)
            *token = value;
        if (value)
            continue;
        pd_buffer_printf(&kept, "%c%s", separator, parameter);
        separator = '&';
    }
    return pd_arena_strdup(arena, pd_buffer_text(&kept));
}

/* The value, if the cookie has this name. Browsers go by prefixes in any letter case. */
static const char *cookie_value(const char *cookie, const char *name)
{
    cookie += strspn(cookie, " \t");
    if (strncasecmp(cookie, name, strlen(name)) != 0)
        return NULL;
    cookie += strlen(name);
    cookie += strspn(cookie, " \t");
    return *cookie == '=' ? cookie + 1 : NULL;
}

bool is_port_cookie(const char *cookie)
{
    /* A cookie without a name comes back as its bare value. */
    cookie += strspn(cookie, "= \t");
    return cookie_value(cookie, PORT_COOKIE) || cookie_value(cookie, SECURE_PORT_COOKIE);
}

static const char *find_cookie(pd_http_exchange *exchange, const char *name)
{
    for (const pd_http_header *header = exchange->headers; header->name; header++) {
        if (!pd_text_equal(header->name, "cookie"))
            continue;
        for (char *rest = pd_arena_strdup(&exchange->arena, header->value); rest;) {
            const char *value = cookie_value(strsep(&rest, ";"), name);
            if (value)
                return value;
        }
    }
    return NULL;
}

static bool is_of_sandbox(const char *url, const struct port_domain *domain, const char *sandbox_id,
                          pd_arena *arena)
{
    const char *start = url ? strstr(url, "://") : NULL;
    if (!start)
        return false;
    start += strlen("://");
    struct port_address address;
    return port_host_parse(domain, pd_arena_copy(arena, start, strcspn(start, "/?#")), &address) &&
           pd_text_equal(address.sandbox_id, sandbox_id);
}

static bool is_navigation(const pd_http_exchange *exchange)
{
    const char *mode = pd_http_header_value(exchange, "sec-fetch-mode");
    return pd_text_equal(exchange->method, "GET") && !exchange->upgrade &&
           (mode ? pd_text_equal(mode, "navigate")
                 : pd_http_lists(exchange->headers, "accept", "text/html"));
}

/* Browsers take all sandboxes for one site, so SameSite would not keep one's pages from using
 * another's cookie. This does what SameSite=Lax would, with each sandbox as a site. */
static bool may_use_cookie(pd_http_exchange *exchange, const struct port_domain *domain,
                           const char *sandbox_id)
{
    const char *origin = pd_http_header_value(exchange, "origin");
    const char *site = pd_http_header_value(exchange, "sec-fetch-site");
    if (is_navigation(exchange) || pd_text_equal(site, "same-origin") || (!origin && !site))
        return true;
    return is_of_sandbox(origin ? origin : pd_http_header_value(exchange, "referer"), domain,
                         sandbox_id, &exchange->arena);
}

/* An id or a port that cannot be one is left empty, and so refused later. */
static bool read_routing_headers(const pd_http_exchange *exchange, struct port_address *address)
{
    const char *id = pd_http_header_value(exchange, "e2b-sandbox-id");
    const char *port = pd_http_header_value(exchange, "e2b-sandbox-port");
    if (!id || !port)
        return false;
    uint64_t number;
    address->port = pd_parse_unsigned(port, UINT32_MAX, &number, NULL) == 0 ? (uint32_t)number : 0;
    if (!pd_text_copy(address->sandbox_id, sizeof address->sandbox_id, id))
        *address->sandbox_id = '\0';
    return true;
}

static void read_token(pd_http_exchange *exchange, const struct port_domain *domain,
                       struct visitor *visitor)
{
    const char *in_url = NULL;
    visitor->target =
        url_without_token(pd_arena_format(&exchange->arena, "%s%s%s", exchange->path,
                                          *exchange->query ? "?" : "", exchange->query),
                          &exchange->arena, &in_url);
    visitor->token = pd_http_header_value(exchange, PORT_TOKEN_HEADER);
    if (!visitor->token)
        visitor->token = pd_http_header_value(exchange, "e2b-traffic-access-token");
    if (visitor->token)
        return;
    visitor->token = in_url;
    visitor->wants_cookie = in_url && visitor->by_name && is_navigation(exchange);
    if (!in_url && visitor->by_name &&
        may_use_cookie(exchange, domain, visitor->address.sandbox_id))
        visitor->token = find_cookie(exchange, visitor->secure ? SECURE_PORT_COOKIE : PORT_COOKIE);
}

bool visitor_read(pd_http_exchange *exchange, const struct port_domain *domain,
                  struct visitor *visitor)
{
    *visitor = (struct visitor){.secure = exchange->secure || domain->behind_tls};
    visitor->by_name = port_host_parse(domain, exchange->authority, &visitor->address);
    if (!visitor->by_name && !read_routing_headers(exchange, &visitor->address))
        return false;
    if (visitor->address.port == ENVD_PORT)
        return false;
    visitor->access_token = pd_http_header_value(exchange, "x-access-token");
    read_token(exchange, domain, visitor);
    return true;
}
