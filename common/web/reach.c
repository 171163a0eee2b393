#include "common/web/reach.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

#include "common/policy/ranges.h"
#include "paddock/internal/v1/egress.rpc.h"

enum { SCHEDULER_TIMEOUT_MS = 5000 };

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
        return pd_fail_errno(err, errno, "cannot list this machine's addresses");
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

pd_policy *pd_reach_policy(const pd_web *web, const Paddock__V1__NetworkGrant *grant,
                           char *const *closed, size_t closed_count, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_autobuffer pd_buffer all = {0};
    pd_buffer_append(&all, web->closed, web->closed_count * sizeof(char *));
    pd_buffer_append(&all, closed, closed_count * sizeof(char *));
    if (add_own_ranges(&all, &arena, err) < 0)
        return NULL;
    Paddock__V1__EffectivePolicy effective = PADDOCK__V1__EFFECTIVE_POLICY__INIT;
    effective.grant = (Paddock__V1__NetworkGrant *)grant;
    return pd_policy_compile(&effective, (char **)all.data, all.length / sizeof(char *), err);
}

pd_policy *pd_reach_of_tenant(const pd_web *web, pd_rpc_channel *scheduler, const char *tenant_id,
                              pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__Internal__V1__GetTenantReachRequest request =
        PADDOCK__INTERNAL__V1__GET_TENANT_REACH_REQUEST__INIT;
    request.tenant_id = (char *)tenant_id;
    Paddock__Internal__V1__GetTenantReachResponse *reach;
    if (pd_call_get_tenant_reach(scheduler, &(pd_rpc_options){.timeout_ms = SCHEDULER_TIMEOUT_MS},
                                 &request, &arena, &reach, err) < 0)
        return NULL;
    return pd_reach_policy(web, reach->grant, reach->fleet_addresses, reach->n_fleet_addresses,
                           err);
}

static void consider(const pd_policy *policy, uint32_t address, uint16_t port,
                     pd_reach_addresses *found)
{
    if (found->count < PD_REACH_MAX_ADDRESSES &&
        (!policy || pd_policy_reaches(policy, address, port)))
        found->items[found->count++] = address;
}

/* The address stays unsaid, or tenants could read the operator's private DNS. */
static int refuse(const pd_web_url *url, uint32_t address, pd_error *err)
{
    const pd_closed_range *range = pd_closed_range_of(address);
    return pd_fail(
        err, PD_PERMISSION_DENIED, "%s:%u is in a closed range (%s)%s", url->host, url->port,
        range ? range->kind : "the fleet's",
        range && range->for_good ? "" : "; an operator can open it in the tenant's network grant");
}

int pd_reach_resolve(const pd_policy *policy, const pd_web_url *url, pd_reach_addresses *found,
                     pd_error *err)
{
    *found = (pd_reach_addresses){0};
    if (*url->host == '[')
        return pd_fail(err, PD_PERMISSION_DENIED, "%s is an IPv6 address, and only IPv4 is reached",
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
        return pd_fail(err, PD_NOT_FOUND, "the name %s has no IPv4 address", url->host);
    if (code != 0)
        return pd_fail(err, PD_UNAVAILABLE, "cannot resolve %s: %s", url->host, gai_strerror(code));
    for (const answers *each = all; each; each = each->ai_next) {
        address = address_of(each->ai_addr);
        consider(policy, address, url->port, found);
    }
    return found->count ? 0 : refuse(url, address, err);
}
