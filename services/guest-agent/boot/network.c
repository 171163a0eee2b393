#include "services/guest-agent/boot/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <net/if.h>
#include <net/route.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/base/memory.h"
#include "common/base/text.h"

#define INTERFACE "eth0"
#define NETMASK "255.255.255.252"

static struct sockaddr address_of(const char *text)
{
    union {
        struct sockaddr_in internet;
        struct sockaddr generic;
    } address = {.internet = {.sin_family = AF_INET, .sin_addr = {inet_addr(text)}}};
    return address.generic;
}

static int bring_up(int control, const char *name)
{
    struct ifreq request = {0};
    pd_text_copy(request.ifr_name, sizeof request.ifr_name, name);
    if (ioctl(control, SIOCGIFFLAGS, &request) < 0)
        return -1;
    request.ifr_flags |= IFF_UP;
    return ioctl(control, SIOCSIFFLAGS, &request);
}

int network_start(pd_error *err)
{
    pd_autoclose int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (control < 0 || bring_up(control, "lo") < 0)
        return pd_fail_errno(err, errno, "cannot bring up the loopback");
    if (if_nametoindex(INTERFACE) == 0)
        return 0;

    struct ifreq address = {.ifr_name = INTERFACE, .ifr_addr = address_of(NETWORK_ADDRESS)};
    struct ifreq netmask = {.ifr_name = INTERFACE, .ifr_netmask = address_of(NETMASK)};
    struct rtentry route = {
        .rt_dst = address_of("0.0.0.0"),
        .rt_genmask = address_of("0.0.0.0"),
        .rt_gateway = address_of(NETWORK_GATEWAY),
        .rt_flags = RTF_UP | RTF_GATEWAY,
    };
    if (ioctl(control, SIOCSIFADDR, &address) < 0 || ioctl(control, SIOCSIFNETMASK, &netmask) < 0 ||
        bring_up(control, INTERFACE) < 0 || ioctl(control, SIOCADDRT, &route) < 0)
        return pd_fail_errno(err, errno, "cannot set up " INTERFACE);
    return 0;
}
