#include <arpa/inet.h>
#include <string.h>

#include "common/base/text.h"
#include "common/rpc/core.h"

/* AF_INET or AF_INET6 for an IP address with a port; otherwise AF_UNSPEC. */
static int family_of(const char *address)
{
    const char *colon = strrchr(address, ':');
    uint64_t port;
    if (!colon || pd_parse_unsigned(colon + 1, UINT16_MAX, &port, NULL) < 0)
        return AF_UNSPEC;
    bool bracketed = *address == '[' && colon[-1] == ']';
    pd_autofree char *host =
        pd_strndup(address + bracketed, (size_t)(colon - address) - (bracketed ? 2 : 0));
    int family = bracketed ? AF_INET6 : AF_INET;
    return inet_pton(family, host, &(struct in6_addr){0}) == 1 ? family : AF_UNSPEC;
}

static const char *list_target(const char *list, pd_arena *arena, pd_error *err)
{
    pd_autobuffer pd_buffer joined = {0};
    int family = AF_UNSPEC;
    char *rest = pd_arena_strdup(arena, list);
    for (const char *item; (item = strtok_r(rest, ", ", &rest));) {
        int own = family_of(item);
        family = !joined.length || own == family ? own : AF_UNSPEC;
        pd_buffer_printf(&joined, "%s%s", joined.length ? "," : "", item);
    }
    if (family != AF_UNSPEC)
        return pd_arena_format(arena, "ipv%d:%s", family == AF_INET ? 4 : 6,
                               pd_buffer_text(&joined));
    pd_error_set(err, PD_INVALID_ARGUMENT, "",
                 "'%.200s' is no list of replicas; give each as IP:PORT, all IPv4 or all IPv6, or "
                 "give one DNS name that has all their addresses",
                 list);
    return NULL;
}

/* With the scheme spelled out, an address from a peer cannot pick another, such as unix:. */
const char *pd_rpc_target(const char *address, bool *replicated, pd_arena *arena, pd_error *err)
{
    *replicated = family_of(address) == AF_UNSPEC;
    return strchr(address, ',') ? list_target(address, arena, err)
                                : pd_arena_format(arena, "dns:///%s", address);
}
