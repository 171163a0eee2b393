#include "services/guest-agent/port/dial.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>

#include "common/base/reason.h"
#include "common/port/splice.h"
#include "services/guest-agent/boot/network.h"

/* Only a server whose backlog stays full takes long. */
enum { CONNECT_TIMEOUT_S = 30 };

static const char *const addresses[] = {"127.0.0.1", "::1", NETWORK_ADDRESS};

struct dial {
    pd_stream *tunnel;
    uint16_t port;
    size_t next_address;
    int fd;
    pd_watch *watch;
    pd_timer *timer;
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void dial_free(struct dial *dial, const pd_error *status)
{
    pd_watch_free(dial->watch);
    pd_close(&dial->fd);
    pd_timer_free(dial->timer);
    pd_stream_close(dial->tunnel, status);
    free(dial);
}

static union address address_of(const char *text, uint16_t port)
{
    union address address = {.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET6, text, &address.v6.sin6_addr) != 1)
        address.v4 = (struct sockaddr_in){AF_INET, htons(port), {inet_addr(text)}};
    return address;
}

static uint16_t port_of(const union address *address)
{
    return address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port;
}

/* A socket that is given the very port that it dials connects to itself. */
static bool has_server(const struct dial *dial)
{
    union address own = {0};
    union address peer = {0};
    return getpeername(dial->fd, &peer.any, &(socklen_t){sizeof peer}) == 0 &&
           getsockname(dial->fd, &own.any, &(socklen_t){sizeof own}) == 0 &&
           port_of(&own) != port_of(&peer);
}

static void join(struct dial *dial)
{
    pd_watch_free(pd_take(dial->watch));
    int fd = pd_take_fd(&dial->fd);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    pd_stream_send_bytes(dial->tunnel, &(pd_buffer){0});
    pd_splice_start(pd_take(dial->tunnel), &(pd_splice_options){fd, fd, .is_server = true},
                    &(pd_error){0});
    dial_free(dial, NULL);
}

static void try_next(struct dial *dial);

static void on_outcome(void *user)
{
    struct dial *dial = user;
    if (has_server(dial))
        join(dial);
    else
        try_next(dial);
}

/* 1 while the socket connects, 0 if the address is of no use. */
static int start_connecting(struct dial *dial, const char *text, pd_error *err)
{
    union address address = address_of(text, dial->port);
    dial->fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->fd < 0)
        return errno == EAFNOSUPPORT ? 0 : pd_fail_errno(err, errno, "cannot make a socket");
    if (connect(dial->fd, &address.any, sizeof address) < 0 && errno != EINPROGRESS)
        return 0;
    dial->watch = pd_watch_new(pd_stream_loop(dial->tunnel), dial->fd, on_outcome, dial, err);
    if (!dial->watch)
        return -1;
    pd_watch_want(dial->watch, false, true);
    return 1;
}

static void try_next(struct dial *dial)
{
    pd_error err;
    int result = 0;
    while (result == 0 && dial->next_address < PD_COUNT(addresses)) {
        pd_watch_free(pd_take(dial->watch));
        pd_close(&dial->fd);
        result = start_connecting(dial, addresses[dial->next_address++], &err);
    }
    if (result == 0)
        pd_error_set(&err, PD_FAILED_PRECONDITION, PD_REASON_PORT_NOT_OPEN,
                     "nothing listens on port %d in the sandbox; start the server, or wait until "
                     "it is ready",
                     dial->port);
    if (result <= 0)
        dial_free(dial, &err);
}

static void time_out(void *user)
{
    struct dial *dial = user;
    pd_error err;
    pd_error_set(&err, PD_DEADLINE_EXCEEDED, "",
                 "the server on port %d took no connection within %d seconds", dial->port,
                 CONNECT_TIMEOUT_S);
    dial_free(dial, &err);
}

static void stop_if_abandoned(void *user)
{
    struct dial *dial = user;
    if (pd_stream_status(dial->tunnel))
        dial_free(dial, NULL);
}

pd_stream *dial_port(pd_loop *loop, uint16_t port)
{
    struct dial *dial = pd_new(struct dial);
    *dial = (struct dial){.port = port, .fd = -1, .timer = pd_timer_new(loop, time_out, dial)};
    pd_stream *client;
    pd_stream_pair(loop, &client, &dial->tunnel);
    pd_stream_watch(dial->tunnel, stop_if_abandoned, dial);
    pd_timer_start(dial->timer, CONNECT_TIMEOUT_S * INT64_C(1000));
    try_next(dial);
    return client;
}
