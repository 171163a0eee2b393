#include "services/host-worker/helper/diversion.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <libmnl/libmnl.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <netinet/ip.h>
#include <netinet/ip_icmp.h>
#include <sched.h>

#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>

#include "common/base/memory.h"

#define TABLE "paddock"
#define CHAIN "divert"

enum {
    PORT = 1,       /* of the sockets, on the loopback */
    REPLY_MARK = 1, /* on what the raw socket sends */
    BACKLOG = 512,
    PRIORITY = -150, /* after fragments have been put together */
    BATCH_SIZE = 4096,
};

typedef struct mnl_socket mnl_socket;
typedef struct nftnl_rule rule;
PD_DEFINE_CLEANUP(mnl_socket, mnl_socket_close)

/* The kernel applies all of its messages or none. */
typedef struct batch {
    _Alignas(struct nlmsghdr) char bytes[BATCH_SIZE];
    size_t length;
    struct nlmsghdr *last;
} batch;

static void *made(void *object)
{
    pd_assert(object != NULL);
    return object;
}

/* Where the next message goes. None has more than a quarter of the batch. */
static char *batch_end(batch *changes)
{
    changes->length += changes->last ? changes->last->nlmsg_len : 0;
    pd_assert(changes->length < BATCH_SIZE - BATCH_SIZE / 4);
    return changes->bytes + changes->length;
}

static struct nlmsghdr *batch_add(batch *changes, uint16_t type, uint16_t flags)
{
    changes->last =
        nftnl_nlmsg_build_hdr(batch_end(changes), type, NFPROTO_IPV4, NLM_F_CREATE | flags, 0);
    return changes->last;
}

static void add_chain(batch *changes)
{
    struct nftnl_table *table = made(nftnl_table_alloc());
    nftnl_table_set_str(table, NFTNL_TABLE_NAME, TABLE);
    nftnl_table_nlmsg_build_payload(batch_add(changes, NFT_MSG_NEWTABLE, 0), table);
    nftnl_table_free(table);

    struct nftnl_chain *chain = made(nftnl_chain_alloc());
    nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, CHAIN);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, NF_INET_PRE_ROUTING);
    nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, PRIORITY);
    nftnl_chain_nlmsg_build_payload(batch_add(changes, NFT_MSG_NEWCHAIN, 0), chain);
    nftnl_chain_free(chain);
}

static rule *rule_new(void)
{
    rule *self = made(nftnl_rule_alloc());
    nftnl_rule_set_str(self, NFTNL_RULE_TABLE, TABLE);
    nftnl_rule_set_str(self, NFTNL_RULE_CHAIN, CHAIN);
    return self;
}

/* Takes `finished`. */
static void add_rule(batch *changes, rule *finished)
{
    nftnl_rule_nlmsg_build_payload(batch_add(changes, NFT_MSG_NEWRULE, NLM_F_APPEND), finished);
    nftnl_rule_free(finished);
}

/* Each of the next functions adds a step to a rule, and returns the rule. */

static struct nftnl_expr *step(rule *self, const char *kind)
{
    struct nftnl_expr *expression = made(nftnl_expr_alloc(kind));
    nftnl_rule_add_expr(self, expression);
    return expression;
}

static rule *compare(rule *self, uint32_t operation, const void *value, uint32_t size)
{
    struct nftnl_expr *test = step(self, "cmp");
    nftnl_expr_set_u32(test, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(test, NFTNL_EXPR_CMP_OP, operation);
    nftnl_expr_set(test, NFTNL_EXPR_CMP_DATA, value, size);
    return self;
}

static rule *if_meta(rule *self, uint32_t key, uint32_t operation, uint32_t value)
{
    struct nftnl_expr *load = step(self, "meta");
    nftnl_expr_set_u32(load, NFTNL_EXPR_META_KEY, key);
    nftnl_expr_set_u32(load, NFTNL_EXPR_META_DREG, NFT_REG_1);
    return compare(self, operation, &value, sizeof value);
}

static rule *if_header(rule *self, uint32_t offset, uint32_t operation, const void *value,
                       uint32_t size)
{
    struct nftnl_expr *load = step(self, "payload");
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_LEN, size);
    nftnl_expr_set_u32(load, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
    return compare(self, operation, value, size);
}

static rule *if_protocol(rule *self, uint8_t protocol)
{
    return if_header(self, offsetof(struct iphdr, protocol), NFT_CMP_EQ, &protocol,
                     sizeof protocol);
}

static rule *if_forged(rule *self)
{
    in_addr_t guest = inet_addr(MACHINE_GUEST_ADDRESS);
    return if_header(self, offsetof(struct iphdr, saddr), NFT_CMP_NEQ, &guest, sizeof guest);
}

static rule *store(rule *self, uint32_t place, const void *value, uint32_t size)
{
    struct nftnl_expr *constant = step(self, "immediate");
    nftnl_expr_set_u32(constant, NFTNL_EXPR_IMM_DREG, place);
    nftnl_expr_set(constant, NFTNL_EXPR_IMM_DATA, value, size);
    return self;
}

/* If no socket takes the packet, the rule ends here and the next one runs. */
static rule *divert(rule *self)
{
    store(self, NFT_REG_1, &(in_addr_t){htonl(INADDR_LOOPBACK)}, sizeof(in_addr_t));
    store(self, NFT_REG_2, &(in_port_t){htons(PORT)}, sizeof(in_port_t));
    struct nftnl_expr *proxy = step(self, "tproxy");
    nftnl_expr_set_u32(proxy, NFTNL_EXPR_TPROXY_FAMILY, NFPROTO_IPV4);
    nftnl_expr_set_u32(proxy, NFTNL_EXPR_TPROXY_REG_ADDR, NFT_REG_1);
    nftnl_expr_set_u32(proxy, NFTNL_EXPR_TPROXY_REG_PORT, NFT_REG_2);
    return self;
}

static rule *decide(rule *self, uint32_t verdict)
{
    struct nftnl_expr *constant = step(self, "immediate");
    nftnl_expr_set_u32(constant, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(constant, NFTNL_EXPR_IMM_VERDICT, verdict);
    return self;
}

static rule *reject(rule *self, uint32_t manner)
{
    struct nftnl_expr *refusal = step(self, "reject");
    nftnl_expr_set_u32(refusal, NFTNL_EXPR_REJECT_TYPE, manner);
    nftnl_expr_set_u8(refusal, NFTNL_EXPR_REJECT_CODE, ICMP_PKT_FILTERED);
    return self;
}

/* What a process of the host sends in here comes by the loopback, and so do the answers to it. */
static void add_rules(batch *changes, uint32_t tap)
{
    add_rule(changes,
             decide(if_forged(if_meta(rule_new(), NFT_META_IIF, NFT_CMP_EQ, tap)), NF_DROP));
    add_rule(changes,
             decide(if_meta(rule_new(), NFT_META_MARK, NFT_CMP_EQ, REPLY_MARK), NF_ACCEPT));
    add_rule(changes, decide(divert(if_protocol(rule_new(), IPPROTO_TCP)), NF_ACCEPT));
    add_rule(changes, decide(divert(if_protocol(rule_new(), IPPROTO_UDP)), NF_ACCEPT));
    add_rule(changes, decide(if_meta(rule_new(), NFT_META_IIF, NFT_CMP_NEQ, tap), NF_ACCEPT));
    add_rule(changes, reject(if_protocol(rule_new(), IPPROTO_TCP), NFT_REJECT_TCP_RST));
    add_rule(changes, reject(rule_new(), NFT_REJECT_ICMP_UNREACH));
}

int diversion_make(int tap, pd_error *err)
{
    batch changes = {0};
    changes.last = nftnl_batch_begin(changes.bytes, 0);
    add_chain(&changes);
    add_rules(&changes, (uint32_t)tap);
    /* The first answer is then either an error or this acknowledgement. */
    changes.last->nlmsg_flags |= NLM_F_ACK;
    changes.last = nftnl_batch_end(batch_end(&changes), 0);
    batch_end(&changes);

    pd_auto(mnl_socket) mnl_socket *netlink = mnl_socket_open2(NETLINK_NETFILTER, SOCK_CLOEXEC);
    ssize_t length = netlink ? mnl_socket_sendto(netlink, changes.bytes, changes.length) : -1;
    if (length >= 0)
        length = mnl_socket_recvfrom(netlink, changes.bytes, sizeof changes.bytes);
    if (length < 0 || mnl_cb_run(changes.bytes, (size_t)length, 0, 0, NULL, NULL) < 0)
        return pd_fail_errno(err, errno, "cannot add the rules");
    return 0;
}

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value);
}

static int receive_diverted(int fd)
{
    struct sockaddr_in address = {AF_INET, htons(PORT), {htonl(INADDR_LOOPBACK)}};
    if (set_option(fd, SOL_IP, IP_TRANSPARENT, 1) < 0)
        return -1;
    return bind(fd, (struct sockaddr *)&address, sizeof address);
}

/* Each sets errno if it fails. */

static int prepare_listener(int fd)
{
    /* This passes over closing connections, but not over another listener. */
    if (set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0 || receive_diverted(fd) < 0)
        return -1;
    return listen(fd, BACKLOG);
}

static int prepare_datagrams(int fd)
{
    return set_option(fd, SOL_IP, IP_RECVORIGDSTADDR, 1) < 0 ? -1 : receive_diverted(fd);
}

static int prepare_replies(int fd)
{
    return set_option(fd, SOL_SOCKET, SO_MARK, REPLY_MARK);
}

static int open_here(helper_handle handle, int *fd, pd_error *err)
{
    static const struct {
        int type, protocol;
        int (*prepare)(int fd);
    } kinds[] = {
        [HANDLE_EGRESS_LISTENER] = {SOCK_STREAM, IPPROTO_TCP, prepare_listener},
        [HANDLE_EGRESS_DATAGRAMS] = {SOCK_DGRAM, IPPROTO_UDP, prepare_datagrams},
        [HANDLE_EGRESS_REPLIES] = {SOCK_RAW, IPPROTO_RAW, prepare_replies},
    };
    pd_assert(kinds[handle].prepare != NULL);
    pd_autoclose int opened =
        socket(AF_INET, kinds[handle].type | SOCK_CLOEXEC | SOCK_NONBLOCK, kinds[handle].protocol);
    if (opened >= 0 && kinds[handle].prepare(opened) == 0) {
        *fd = pd_take_fd(&opened);
        return 0;
    }
    if (errno == EADDRINUSE)
        return pd_fail(err, PD_ABORTED, "the VM's last egress sockets are still open");
    return pd_fail_errno(err, errno, "cannot open a socket in the VM's network");
}

int diversion_open(int pidfd, helper_handle handle, int *fd, pd_error *err)
{
    pd_autoclose int home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (home < 0 || setns(pidfd, CLONE_NEWNET) < 0)
        return pd_fail_errno(err, errno, "cannot enter the VM's network");
    int result = open_here(handle, fd, err);
    pd_assert(setns(home, CLONE_NEWNET) == 0);
    return result;
}
