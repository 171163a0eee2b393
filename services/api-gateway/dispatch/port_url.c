#include "services/api-gateway/dispatch/port_url.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"
#include "common/http/url.h"

enum { MAX_LABEL = 63 };

/* Lower case, and without a final dot. */
static char *plain_host(const char *authority, pd_arena *arena, int *port)
{
    char *host;
    if (pd_url_parse_authority(authority, arena, &host, port, NULL) < 0)
        return NULL;
    for (char *at = host; *at; at++)
        *at = *at == '.' && !at[1] ? '\0' : (char)tolower((unsigned char)*at);
    return host;
}

static bool is_dns_name(const char *name, pd_arena *arena)
{
    const char *label = "";
    for (char *rest = pd_arena_strdup(arena, name); rest;)
        if (!pd_text_is_name(label = strsep(&rest, "."), MAX_LABEL))
            return false;
    return label[strspn(label, "0123456789")] != '\0';
}

int port_domain_parse(const char *text, struct port_domain *domain, pd_error *err)
{
    const char *clear = pd_text_after(text, "http://");
    const char *secure = pd_text_after(text, "https://");
    pd_autoarena pd_arena arena = {0};
    int port;
    const char *name = plain_host(clear ? clear : secure ? secure : text, &arena, &port);
    if (!name || port == 0 || !is_dns_name(name, &arena) ||
        !pd_text_copy(domain->name, sizeof domain->name, name))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%s' is no domain; write it as in sandboxes.example.com or "
                       "http://paddock.localhost:8080",
                       text);
    domain->port = PD_MAX(port, 0);
    domain->clear_text = clear != NULL;
    return 0;
}

const char *port_domain_text(const struct port_domain *domain, pd_arena *arena)
{
    return domain->port ? pd_arena_format(arena, "%s:%d", domain->name, domain->port)
                        : domain->name;
}

char *port_url(const struct port_domain *domain, const struct port_address *address,
               pd_arena *arena)
{
    return pd_arena_format(arena, "%s://%" PRIu32 "-%s.%s", domain->clear_text ? "http" : "https",
                           address->port, address->sandbox_id, port_domain_text(domain, arena));
}

bool port_host_parse(const struct port_domain *domain, const char *authority,
                     struct port_address *address)
{
    if (!*domain->name || !isdigit((unsigned char)*authority))
        return false;
    pd_autoarena pd_arena arena = {0};
    char *rest = plain_host(authority, &arena, &(int){0});
    const char *digits = strsep(&rest, "-");
    const char *id = strsep(&rest, ".");
    uint64_t port;
    if (!pd_text_equal(rest, domain->name) ||
        pd_parse_unsigned(digits, UINT32_MAX, &port, NULL) < 0)
        return false;
    address->port = (uint32_t)port;
    return pd_text_copy(address->sandbox_id, sizeof address->sandbox_id, id);
}
