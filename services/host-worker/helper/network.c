#include "services/host-worker/helper/network.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <net/if.h>
#include <netinet/ether.h>
#include <sched.h>
#include <sys/ioctl.h>

#include <linux/if_tun.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <linux/tc_act/tc_mirred.h>

#include "common/base/file.h"
#include "services/host-worker/helper/diversion.h"
#include "services/host-worker/launch/machine.h"

/* Only what leaves a device can be queued, so what the guest sends takes a turn through this. */
#define DETOUR "detour0"
#define LOOPBACK 1 /* its index, in every namespace */
#define INGRESS_HANDLE TC_H_MAKE(TC_H_INGRESS, 0)

/* A burst must hold the largest packet that segmentation offload makes. */
enum { MIN_BURST = 128 * 1024, BURSTS_PER_SECOND = 50, QUEUED_BURSTS = 4, MESSAGE_SIZE = 1024 };

typedef struct mnl_socket mnl_socket;
PD_DEFINE_CLEANUP(mnl_socket, mnl_socket_close)

typedef union request {
    struct nlmsghdr header;
    char bytes[MESSAGE_SIZE];
} request;

/* Returns the zeroed header that is particular to `type`. */
static void *begin(request *message, uint16_t type, uint16_t flags, size_t header_size)
{
    *message = (request){.bytes = {0}};
    mnl_nlmsg_put_header(message);
    message->header.nlmsg_type = type;
    message->header.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags;
    return mnl_nlmsg_put_extra_header(&message->header, header_size);
}

static int submit(mnl_socket *netlink, request *message, const char *purpose, pd_error *err)
{
    request answer;
    ssize_t length = mnl_socket_sendto(netlink, message, message->header.nlmsg_len);
    if (length >= 0)
        length = mnl_socket_recvfrom(netlink, &answer, sizeof answer);
    if (length < 0 || mnl_cb_run(&answer, (size_t)length, 0, 0, NULL, NULL) < 0)
        return pd_fail_errno(err, errno, "cannot %s", purpose);
    return 0;
}

static int raise_tap(mnl_socket *netlink, int tap, pd_error *err)
{
    request message;
    struct ifinfomsg *link = begin(&message, RTM_NEWLINK, 0, sizeof *link);
    *link = (struct ifinfomsg){.ifi_index = tap, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    mnl_attr_put(&message.header, IFLA_ADDRESS, ETH_ALEN, ether_aton(MACHINE_TAP_MAC));
    if (submit(netlink, &message, "bring the tap up", err) < 0)
        return -1;

    struct ifaddrmsg *address = begin(&message, RTM_NEWADDR, NLM_F_CREATE, sizeof *address);
    *address = (struct ifaddrmsg){
        .ifa_family = AF_INET, .ifa_prefixlen = MACHINE_TAP_PREFIX, .ifa_index = (uint32_t)tap};
    mnl_attr_put_u32(&message.header, IFA_LOCAL, inet_addr(MACHINE_TAP_ADDRESS));
    return submit(netlink, &message, "give the tap its address", err);
}

/* Every address but the guest's is this namespace's own, so nothing is ever forwarded. */
static int claim_all_addresses(mnl_socket *netlink, pd_error *err)
{
    request message;
    struct ifinfomsg *link = begin(&message, RTM_NEWLINK, 0, sizeof *link);
    *link = (struct ifinfomsg){.ifi_index = LOOPBACK, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    if (submit(netlink, &message, "bring the loopback up", err) < 0)
        return -1;

    struct rtmsg *route = begin(&message, RTM_NEWROUTE, NLM_F_CREATE, sizeof *route);
    *route = (struct rtmsg){.rtm_family = AF_INET,
                            .rtm_table = RT_TABLE_MAIN,
                            .rtm_protocol = RTPROT_STATIC,
                            .rtm_scope = RT_SCOPE_HOST,
                            .rtm_type = RTN_LOCAL};
    mnl_attr_put_u32(&message.header, RTA_OIF, LOOPBACK);
    mnl_attr_put_u32(&message.header, RTA_PREFSRC, inet_addr(MACHINE_TAP_ADDRESS));
    return submit(netlink, &message, "add a local default route", err);
}

static void begin_tc(request *message, uint16_t type, const char *kind, struct tcmsg where)
{
    *(struct tcmsg *)begin(message, type, NLM_F_CREATE | NLM_F_EXCL, sizeof where) = where;
    mnl_attr_put_strz(&message->header, TCA_KIND, kind);
}

static int limit_output(mnl_socket *netlink, int device, uint32_t rate, pd_error *err)
{
    uint32_t burst = PD_MAX(rate / BURSTS_PER_SECOND, (uint32_t)MIN_BURST);
    struct tc_tbf_qopt bucket = {.rate = {.rate = rate, .linklayer = TC_LINKLAYER_ETHERNET},
                                 .limit = QUEUED_BURSTS * burst};
    request message;
    begin_tc(&message, RTM_NEWQDISC, "tbf",
             (struct tcmsg){.tcm_ifindex = device, .tcm_parent = TC_H_ROOT});
    struct nlattr *options = mnl_attr_nest_start(&message.header, TCA_OPTIONS);
    mnl_attr_put(&message.header, TCA_TBF_PARMS, sizeof bucket, &bucket);
    mnl_attr_put_u32(&message.header, TCA_TBF_BURST, burst);
    mnl_attr_nest_end(&message.header, options);
    return submit(netlink, &message, "add a tbf queue", err);
}

static int make_detour(mnl_socket *netlink, pd_error *err)
{
    request message;
    struct ifinfomsg *link = begin(&message, RTM_NEWLINK, NLM_F_CREATE, sizeof *link);
    *link = (struct ifinfomsg){.ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    mnl_attr_put_strz(&message.header, IFLA_IFNAME, DETOUR);
    struct nlattr *info = mnl_attr_nest_start(&message.header, IFLA_LINKINFO);
    mnl_attr_put_strz(&message.header, IFLA_INFO_KIND, "ifb");
    mnl_attr_nest_end(&message.header, info);
    return submit(netlink, &message, "make an ifb device", err);
}

static void put_redirect(struct nlmsghdr *header, int target)
{
    struct tc_mirred redirect = {
        .action = TC_ACT_STOLEN, .eaction = TCA_EGRESS_REDIR, .ifindex = (uint32_t)target};
    struct nlattr *actions = mnl_attr_nest_start(header, TCA_U32_ACT);
    struct nlattr *first = mnl_attr_nest_start(header, 1);
    mnl_attr_put_strz(header, TCA_ACT_KIND, "mirred");
    struct nlattr *options = mnl_attr_nest_start(header, TCA_ACT_OPTIONS);
    mnl_attr_put(header, TCA_MIRRED_PARMS, sizeof redirect, &redirect);
    mnl_attr_nest_end(header, options);
    mnl_attr_nest_end(header, first);
    mnl_attr_nest_end(header, actions);
}

static int redirect_input(mnl_socket *netlink, int device, int target, pd_error *err)
{
    request message;
    begin_tc(&message, RTM_NEWQDISC, "ingress",
             (struct tcmsg){
                 .tcm_ifindex = device, .tcm_parent = TC_H_INGRESS, .tcm_handle = INGRESS_HANDLE});
    if (submit(netlink, &message, "add an ingress queue", err) < 0)
        return -1;

    begin_tc(&message, RTM_NEWTFILTER, "u32",
             (struct tcmsg){.tcm_ifindex = device,
                            .tcm_parent = INGRESS_HANDLE,
                            .tcm_info = htons(ETH_P_ALL)});
    struct tc_u32_sel everything = {.flags = TC_U32_TERMINAL};
    struct nlattr *options = mnl_attr_nest_start(&message.header, TCA_OPTIONS);
    mnl_attr_put(&message.header, TCA_U32_SEL, sizeof everything, &everything);
    put_redirect(&message.header, target);
    mnl_attr_nest_end(&message.header, options);
    return submit(netlink, &message, "add a u32 filter with a mirred action", err);
}

static int limit_tap(mnl_socket *netlink, int tap, uint32_t rate, pd_error *err)
{
    if (limit_output(netlink, tap, rate, err) < 0 || make_detour(netlink, err) < 0)
        return -1;
    int detour = (int)if_nametoindex(DETOUR);
    return limit_output(netlink, detour, rate, err) < 0 ? -1
                                                        : redirect_input(netlink, tap, detour, err);
}

int network_open_tap(int *fd, pd_error *err)
{
    struct ifreq device = {.ifr_name = MACHINE_TAP,
                           .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};
    pd_autoclose int tap = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (tap < 0 || ioctl(tap, TUNSETIFF, &device) < 0)
        return pd_fail_errno(err, errno, "cannot open a tap");
    *fd = pd_take_fd(&tap);
    return 0;
}

static int make_tap(uid_t owner, pd_error *err)
{
    pd_autoclose int tap = -1;
    if (network_open_tap(&tap, err) < 0)
        return -1;
    /* A lasting tap goes in the background, with its namespace, and not as the VMM exits. */
    if (ioctl(tap, TUNSETOWNER, (unsigned long)owner) < 0 || ioctl(tap, TUNSETPERSIST, 1UL) < 0)
        return pd_fail_errno(err, errno, "cannot set up a tap");
    return 0;
}

int network_make(uid_t owner, uint64_t bytes_per_second, pd_error *err)
{
    /* Neighbour discovery would only wake the guest. The file is missing without IPv6.
     * Unlike this one, that for `all` devices spins while any namespace's devices change. */
    pd_file_put(AT_FDCWD, "/proc/sys/net/ipv6/conf/default/disable_ipv6", "1", NULL);
    /* By default, most refusals of UDP would go unsaid, and their senders would wait. */
    if (pd_file_put(AT_FDCWD, "/proc/sys/net/ipv4/icmp_ratemask", "0", err) < 0)
        return -1;
    pd_auto(mnl_socket) mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC);
    if (!netlink)
        return pd_fail_errno(err, errno, "cannot open a netlink socket");
    if (make_tap(owner, err) < 0)
        return -1;
    int tap = (int)if_nametoindex(MACHINE_TAP);
    if (bytes_per_second && limit_tap(netlink, tap, (uint32_t)bytes_per_second, err) < 0)
        return pd_wrap(err, "the network's rate needs the modules sch_tbf, sch_ingress, cls_u32, "
                            "act_mirred and ifb (or set limits.network_rate to 0)");
    if (diversion_make(tap, err) < 0)
        return pd_wrap(err, "capturing a VM's traffic needs the modules nf_tables, nft_tproxy and "
                            "nft_reject_ipv4");
    return raise_tap(netlink, tap, err) < 0 ? -1 : claim_all_addresses(netlink, err);
}

int network_check(uint64_t bytes_per_second, pd_error *err)
{
    pd_autoclose int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (home < 0 || unshare(CLONE_NEWNET) < 0)
        return pd_fail_errno(err, errno,
                             "cannot make a network namespace (a container must be privileged)");
    int result = network_make(0, bytes_per_second, err);
    pd_assert(setns(home, CLONE_NEWNET) == 0);
    return result;
}
