#include "services/api-gateway/ports/passage.h"

#include <ctype.h>
#include <string.h>

#include "common/base/text.h"
#include "services/api-gateway/ports/secrecy.h"

/* A name that ends in a hyphen stands for all that start with it. */
static const char *const kept_from_sandbox[] = {
    "paddock-",     "e2b-sandbox-", "e2b-traffic-access-token", "forwarded",
    "x-forwarded-", "x-real-ip",    "proxy-authorization",      "expect",
    NULL,
};

/* The last three are orders to a proxy in front of the gateway. */
static const char *const kept_from_visitor[] = {
    "paddock-",
    "alt-svc",
    "clear-site-data",
    "strict-transport-security",
    "proxy-authenticate",
    "x-accel-",
    "x-sendfile",
    "x-reproxy-url",
    NULL,
};

/* On the API's own origin, a sandbox leaves nothing behind in a client or a cache. */
static const char *const kept_from_api_origin[] = {
    "set-cookie", "cache-control", "cdn-cache-control",   "surrogate-control",
    "nel",        "report-to",     "reporting-endpoints", "service-worker-allowed",
    NULL,
};

/* Gateways to CGI make no difference between a hyphen and an underscore, or any other mark. */
static bool matches(const char *name, const char *pattern)
{
    for (; *pattern; name++, pattern++)
        if (*name != *pattern && !(*pattern == '-' && ispunct((unsigned char)*name)))
            return false;
    return !*name || pattern[-1] == '-';
}

static bool is_among(const char *name, const char *const *patterns)
{
    while (*patterns && !matches(name, *patterns))
        patterns++;
    return *patterns != NULL;
}

/* Room for as many fields, and `more`. */
static pd_http_header *room_for(const pd_http_header *fields, size_t more, pd_arena *arena)
{
    for (; fields && fields->name; fields++)
        more++;
    return pd_arena_array(arena, more + 1, sizeof *fields);
}

static bool is_for_this_hop(const pd_http_header *fields, const char *name)
{
    return pd_http_is_hop_by_hop(name) || pd_http_lists(fields, "connection", name);
}

/* Says whether the item at `index` of a list goes. */
typedef bool item_test(const char *item, size_t index, const char *context);

/* The items between semicolons, less those that are `unwanted`. NULL if none is left. */
static const char *without_items(const char *list, item_test *unwanted, const char *context,
                                 pd_arena *arena)
{
    pd_autobuffer pd_buffer kept = {0};
    size_t index = 0;
    for (char *rest = pd_arena_strdup(arena, list); rest; index++) {
        const char *item = strsep(&rest, ";");
        item += strspn(item, " \t");
        if (!unwanted(item, index, context))
            pd_buffer_printf(&kept, "%s%s", kept.length ? "; " : "", item);
    }
    return kept.length ? pd_arena_strdup(arena, pd_buffer_text(&kept)) : NULL;
}

static bool is_ours(const char *cookie, size_t index, const char *access_token)
{
    (void)index;
    return is_port_cookie(cookie) || holds_credential(cookie, access_token);
}

/* NULL if the field stays out. */
static const char *value_for_sandbox(const pd_http_header *field, const struct visitor *visitor,
                                     const char *access_token, pd_arena *arena)
{
    if (is_among(field->name, kept_from_sandbox) ||
        (!visitor->by_name && matches(field->name, "x-access-token")))
        return NULL;
    if (pd_text_equal(field->name, "cookie"))
        return without_items(field->value, is_ours, access_token, arena);
    const char *value = pd_text_equal(field->name, "referer")
                            ? url_without_token(field->value, arena, NULL)
                            : field->value;
    /* A server's own credentials pass in the same headers, so only the value can tell. */
    return holds_credential(value, access_token) ? NULL : value;
}

enum { FORWARDING_HEADERS = 3 };

pd_http_header *fields_for_sandbox(const pd_http_header *fields, const struct visitor *visitor,
                                   const char *access_token, pd_arena *arena)
{
    pd_http_header *passing = room_for(fields, FORWARDING_HEADERS, arena);
    pd_http_header *end = passing;
    for (const pd_http_header *field = fields; field && field->name; field++) {
        const char *value = value_for_sandbox(field, visitor, access_token, arena);
        if (value && !is_for_this_hop(fields, field->name))
            *end++ = (pd_http_header){field->name, value};
    }
    return passing;
}

pd_http_header *headers_for_sandbox(pd_http_exchange *exchange, const struct visitor *visitor,
                                    const char *access_token)
{
    pd_http_header *passing =
        fields_for_sandbox(exchange->headers, visitor, access_token, &exchange->arena);
    pd_http_header *end = passing;
    while (end->name)
        end++;
    const pd_http_header forwarding[FORWARDING_HEADERS] = {
        {"x-forwarded-for", exchange->peer},
        {"x-forwarded-host", exchange->authority},
        {"x-forwarded-proto", visitor->secure ? "https" : "http"},
    };
    memcpy(end, forwarding, sizeof forwarding);
    return passing;
}

/* With a Domain, a cookie would go to every other sandbox too. */
static bool is_domain_attribute(const char *item, size_t index, const char *context)
{
    (void)context;
    return index > 0 && strncasecmp(item, "domain", strlen("domain")) == 0;
}

static const char *value_for_visitor(const pd_http_header *field, const struct visitor *visitor,
                                     pd_arena *arena)
{
    if (is_among(field->name, kept_from_visitor) ||
        (!visitor->by_name && is_among(field->name, kept_from_api_origin)))
        return NULL;
    if (!pd_text_equal(field->name, "set-cookie"))
        return field->value;
    const char *cookie = without_items(field->value, is_domain_attribute, NULL, arena);
    return cookie && !is_port_cookie(cookie) ? cookie : NULL;
}

pd_http_header *fields_for_visitor(const pd_http_header *fields, const struct visitor *visitor,
                                   pd_arena *arena)
{
    pd_http_header *passing = room_for(fields, 0, arena);
    pd_http_header *end = passing;
    for (const pd_http_header *field = fields; field && field->name; field++) {
        const char *value = value_for_visitor(field, visitor, arena);
        if (value && !is_for_this_hop(fields, field->name))
            *end++ = (pd_http_header){field->name, value};
    }
    return passing;
}
