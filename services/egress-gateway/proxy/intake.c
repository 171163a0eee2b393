#include "services/egress-gateway/proxy/intake.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "services/egress-gateway/base/meters.h"
#include "services/egress-gateway/proxy/connection.h"
#include "services/egress-gateway/proxy/dns_answer.h"
#include "services/egress-gateway/proxy/dns_stream.h"
#include "services/egress-gateway/proxy/flow.h"
#include "services/egress-gateway/proxy/route.h"

enum { ARRIVALS_PER_TURN = 16, SHORTAGE_REST_MS = 100 };
enum { MAX_OPEN_QUERIES = 1024, MAX_UDP_REPLY = 512 };

struct inlet {
    int fd;
    pd_watch *watch;
    pd_timer *rest;
    /* Takes one arrival. Returns -1 if there was none, or else the ms to rest for. */
    int64_t (*take)(intake *sockets);
    intake *sockets;
};

struct intake {
    guest *from;
    struct inlet listener;
    struct inlet datagrams;
    flows flows;
    size_t open_queries;
};

typedef struct udp_query {
    passage open;
    intake *sockets;
    datagram_ends ends;
    dns_answer *answering;
} udp_query;

static void turn_away(guest *from, pd_socket *socket, endpoint destination, const char *cause)
{
    const char *name = guest_recall_name(from, destination.address);
    guest_log(from, &(outcome){.protocol = PADDOCK__V1__PROTOCOL__PROTOCOL_TCP,
                               .host = *name ? name : NULL,
                               .destination = destination,
                               .verdict = PADDOCK__V1__VERDICT__VERDICT_FAILED,
                               .detail = cause});
    pd_socket_abort(socket);
}

static void admit(guest *from, int fd, endpoint destination)
{
    pd_socket *socket = pd_socket_new(from->self.loop, fd, NULL, NULL, NULL);
    pd_error err;
    if (guest_lease_left_ms(from) <= 0) {
        turn_away(from, socket, destination, GUEST_LEASE_OVER);
        return;
    }
    if (meters_take_place(from->self.meters, METER_GUEST, &err) < 0) {
        turn_away(from, socket, destination, err.message);
        return;
    }
    meters_watch(from->self.meters, METER_GUEST, socket);
    pd_socket_read_to_end(socket);
    if (route_is_own_dns(from->self.policy, destination, false))
        dns_stream_start(from, socket);
    else
        connection_start(from, socket, destination);
}

static int64_t take_connection(intake *sockets)
{
    pd_autoclose int fd = accept4(sockets->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return errno == EAGAIN || errno == ECONNABORTED ? -1 : SHORTAGE_REST_MS;
    struct sockaddr_in destination = {0};
    if (getsockname(fd, (struct sockaddr *)&destination, &(socklen_t){sizeof destination}) == 0)
        admit(sockets->from, pd_take_fd(&fd), endpoint_from(&destination));
    return meters_count_opening(sockets->from->self.meters, METER_GUEST, 1);
}

static void end_query(passage *open, const char *cause)
{
    (void)cause;
    udp_query *query = PD_CONTAINER(open, udp_query, open);
    dns_answer_cancel(query->answering);
    query->sockets->open_queries--;
    pd_list_remove(&query->open.link);
    free(query);
}

static void answered(void *user, const pd_buffer *reply)
{
    udp_query *query = user;
    query->answering = NULL;
    if (reply->length > 0)
        packet_send_reply(query->sockets->flows.raw_fd, query->ends, reply->data, reply->length);
    end_query(&query->open, NULL);
}

/* Beyond the limit a query is dropped, and the guest's resolver asks again. */
static void take_query(intake *sockets, datagram_ends ends, const uint8_t *data, size_t length)
{
    if (sockets->open_queries >= MAX_OPEN_QUERIES)
        return;
    udp_query *query = pd_new(udp_query);
    *query = (udp_query){.open.cut = end_query, .sockets = sockets, .ends = ends};
    sockets->open_queries++;
    pd_list_append(&sockets->from->passages, &query->open.link);
    query->answering =
        dns_answer_start(sockets->from, data, length, MAX_UDP_REPLY, answered, query);
}

static ssize_t receive_datagram(int fd, uint8_t data[MAX_DATAGRAM], datagram_ends *ends)
{
    struct sockaddr_in source = {0}, destination = {0};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof destination)];
    struct iovec part = {data, MAX_DATAGRAM};
    struct msghdr message = {&source, sizeof source, &part, 1, control, sizeof control};
    ssize_t size = recvmsg(fd, &message, MSG_DONTWAIT);
    const struct cmsghdr *header = size < 0 ? NULL : CMSG_FIRSTHDR(&message);
    if (!header || header->cmsg_level != SOL_IP || header->cmsg_type != IP_ORIGDSTADDR)
        return -1;
    memcpy(&destination, CMSG_DATA(header), sizeof destination);
    *ends = (datagram_ends){endpoint_from(&source), endpoint_from(&destination)};
    return size;
}

static int64_t take_datagram(intake *sockets)
{
    const sandbox *owner = &sockets->from->self;
    uint8_t data[MAX_DATAGRAM];
    datagram_ends ends;
    ssize_t size = receive_datagram(sockets->datagrams.fd, data, &ends);
    if (size < 0)
        return -1;
    size_t length = (size_t)size;
    int64_t rest_ms =
        meters_count_bytes(owner->meters, METER_GUEST, PD_SOCKET_IN, length + DATAGRAM_OVERHEAD);
    if (flows_continue(&sockets->flows, ends, data, length))
        return rest_ms;
    if (route_is_own_dns(owner->policy, ends.remote, true))
        take_query(sockets, ends, data, length);
    else
        flows_begin(&sockets->flows, ends, data, length);
    int64_t opening_rest_ms = meters_count_opening(owner->meters, METER_GUEST, 1);
    return PD_MAX(rest_ms, opening_rest_ms);
}

static void drain(void *user)
{
    struct inlet *inlet = user;
    int64_t rest_ms = 0;
    for (int i = 0; i < ARRIVALS_PER_TURN && rest_ms == 0; i++)
        rest_ms = inlet->take(inlet->sockets);
    if (rest_ms > 0) {
        pd_watch_want(inlet->watch, false, false);
        pd_timer_start(inlet->rest, rest_ms);
    }
}

static void resume(void *user)
{
    struct inlet *inlet = user;
    pd_watch_want(inlet->watch, true, false);
}

static int watch_inlet(struct inlet *inlet, pd_loop *loop, pd_error *err)
{
    inlet->rest = pd_timer_new(loop, resume, inlet);
    inlet->watch = pd_watch_new(loop, inlet->fd, drain, inlet, err);
    return inlet->watch ? 0 : -1;
}

intake *intake_new(guest *from, int fds[INTAKE_FD_COUNT], pd_error *err)
{
    intake *sockets = pd_new(intake);
    *sockets =
        (intake){.from = from,
                 .listener = {pd_take_fd(&fds[INTAKE_LISTENER]), .take = take_connection, sockets},
                 .datagrams = {pd_take_fd(&fds[INTAKE_DATAGRAMS]), .take = take_datagram, sockets},
                 .flows = {from, pd_take_fd(&fds[INTAKE_RAW])}};
    if (watch_inlet(&sockets->listener, from->self.loop, err) == 0 &&
        watch_inlet(&sockets->datagrams, from->self.loop, err) == 0)
        return sockets;
    intake_free(sockets);
    return NULL;
}

static void close_inlet(struct inlet *inlet)
{
    pd_watch_free(inlet->watch);
    pd_timer_free(inlet->rest);
    pd_close(&inlet->fd);
}

void intake_free(intake *sockets)
{
    if (!sockets)
        return;
    close_inlet(&sockets->listener);
    close_inlet(&sockets->datagrams);
    pd_close(&sockets->flows.raw_fd);
    free(sockets);
}

void intake_open(intake *sockets)
{
    resume(&sockets->listener);
    resume(&sockets->datagrams);
}
