#include "services/template-builder/oci/reach.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include "common/policy/ranges.h"

typedef struct ifaddrs interfaces;
PD_DEFINE_CLEANUP(interfaces, freeifaddrs)
typedef struct addrinfo answers;
PD_DEFINE_CLEANUP(answers, freeaddrinfo)

static uint32_t address_of(const void *socket_address)
{
    return ntohl(((const struct sockaddr_in *)socket_address)->sin_addr.s_addr);
}

/* A machine answers for the whole subnet of an address on a loopback device. */
static int add_own_ranges(pd_buffer *closed, pd_arena *arena, pd_error *err)
{
    pd_auto(interfaces) interfaces *all = NULL;
    if (getifaddrs(&all) < 0)
        return pd_fail_errno(err, errno, "cannot list the builder's addresses");
    for (const interfaces *each = all; each; each = each->ifa_next) {
        if (!each->ifa_addr || each->ifa_addr->sa_family != AF_INET)
            continue;
        uint32_t mask = each->ifa_flags & IFF_LOOPBACK ? address_of(each->ifa_netmask) : UINT32_MAX;
        const char *first = pd_address_text(address_of(each->ifa_addr) & mask, arena);
        char *range = pd_arena_format(arena, "%s/%d", first, __builtin_popcount(mask));
        pd_buffer_append(closed, &range, sizeof range);
    }
    return 0;
}

pd_policy *reach_policy(const uplink *link, const image_request *request, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer closed = {0};
    pd_buffer_append(&closed, link->closed, link->closed_count * sizeof(char *));
    pd_buffer_append(&closed, request->closed, request->closed_count * sizeof(char *));
    if (add_own_ranges(&closed, &arena, err) < 0)
        return NULL;
    Paddock__V1__EffectivePolicy effective = PADDOCK__V1__EFFECTIVE_POLICY__INIT;
    effective.grant = (Paddock__V1__NetworkGrant *)request->grant;
    return pd_policy_compile(&effective, (char **)closed.data, closed.length / sizeof(char *), err);
}

static void consider(const pd_policy *policy, uint32_t address, uint16_t port,
                     reach_addresses *found)
{
    if (found->count < REACH_MAX_ADDRESSES && (!policy || pd_policy_reaches(policy, address, port)))
        found->items[found->count++] = address;
}

/* The address stays unsaid, or tenants could read the operator's private DNS. */
static int refuse(const web_url *url, uint32_t address, pd_error *err)
{
    const pd_closed_range *range = pd_closed_range_of(address);
    return pd_fail_reason(
        err, PD_PERMISSION_DENIED, PD_REASON_REGISTRY_FORBIDDEN,
        "%s:%u is in a closed range (%s)%s", url->host, url->port,
        range ? range->kind : "the fleet's",
        range && range->for_good ? "" : "; an operator can open it in the tenant's network grant");
}

int reach_resolve(const pd_policy *policy, const web_url *url, reach_addresses *found,
                  pd_error *err)
{
    *found = (reach_addresses){0};
    if (*url->host == '[')
        return pd_fail_reason(err, PD_PERMISSION_DENIED, PD_REASON_REGISTRY_FORBIDDEN,
                              "%s is an IPv6 address, and registries are reached by IPv4 only",
                              url->host);
    uint32_t address = policy ? pd_policy_static_host(policy, url->host) : 0;
    if (address) {
        consider(policy, address, url->port, found);
        return found->count ? 0 : refuse(url, address, err);
    }

    const answers hints = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
    pd_auto(answers) answers *all = NULL;
    int code = getaddrinfo(url->host, NULL, &hints, &all);
    if (code == EAI_NONAME || code == EAI_NODATA)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_IMAGE_NOT_FOUND,
                              "the name %s has no IPv4 address", url->host);
    if (code != 0)
        return pd_fail(err, PD_UNAVAILABLE, "cannot resolve %s: %s", url->host, gai_strerror(code));
    for (const answers *each = all; each; each = each->ai_next) {
        address = address_of(each->ai_addr);
        consider(policy, address, url->port, found);
    }
    return found->count ? 0 : refuse(url, address, err);
}
