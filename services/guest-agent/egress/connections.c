#include "services/guest-agent/egress/connections.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>

#include "common/base/buffer.h"
#include "services/guest-agent/boot/network.h"

/* In the other states a socket has something to send, and is then reset by the host. */
#define QUIET_STATES (1U << TCP_ESTABLISHED | 1U << TCP_CLOSE_WAIT | 1U << TCP_FIN_WAIT2)

enum { ANSWER_SIZE = 32 * 1024 };

static int submit(int netlink, uint16_t type, uint16_t flags, const struct inet_diag_req_v2 *body)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } message = {{sizeof message, type, NLM_F_REQUEST | flags}, *body};
    return send(netlink, &message, sizeof message, 0) < 0 ? -1 : 0;
}

/* Java, for one, reaches IPv4 addresses through IPv6 sockets. */
static bool is_own_address(uint8_t family, const uint32_t address[4])
{
    const uint32_t mapped[] = {0, 0, htonl(0xffff), inet_addr(NETWORK_ADDRESS)};
    return family == AF_INET ? address[0] == mapped[3]
                             : memcmp(address, mapped, sizeof mapped) == 0;
}

static void note_if_outbound(const struct inet_diag_msg *found, pd_buffer *doomed)
{
    struct inet_diag_req_v2 target = {found->idiag_family, IPPROTO_TCP, .id = found->id};
    if (is_own_address(found->idiag_family, found->id.idiag_src) &&
        !is_own_address(found->idiag_family, found->id.idiag_dst))
        pd_buffer_append(doomed, &target, sizeof target);
}

/* Appends a request for each connection. Sets errno if it fails. */
static int list_outbound(int netlink, uint8_t family, pd_buffer *doomed)
{
    struct inet_diag_req_v2 all = {family, IPPROTO_TCP, .idiag_states = QUIET_STATES};
    if (submit(netlink, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, &all) < 0)
        return -1;
    pd_autofree struct nlmsghdr *answer = pd_alloc(ANSWER_SIZE);
    for (ssize_t length; (length = recv(netlink, answer, ANSWER_SIZE, 0)) > 0;) {
        for (struct nlmsghdr *at = answer; NLMSG_OK(at, length); at = NLMSG_NEXT(at, length)) {
            if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR) {
                errno = -*(const int *)NLMSG_DATA(at);
                return errno ? -1 : 0;
            }
            note_if_outbound(NLMSG_DATA(at), doomed);
        }
    }
    return -1;
}

int connections_reset(pd_error *err)
{
    pd_autobuffer pd_buffer doomed = {0};
    pd_autoclose int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (netlink < 0 || list_outbound(netlink, AF_INET, &doomed) < 0 ||
        list_outbound(netlink, AF_INET6, &doomed) < 0)
        return pd_fail_errno(err, errno, "cannot list the connections");
    /* The answers go unread: one that has closed meanwhile is no failure. */
    struct inet_diag_req_v2 target;
    for (size_t at = 0; at < doomed.length; at += sizeof target) {
        memcpy(&target, doomed.data + at, sizeof target);
        if (submit(netlink, SOCK_DESTROY, 0, &target) < 0)
            return pd_fail_errno(err, errno, "cannot abort a connection");
    }
    return 0;
}
