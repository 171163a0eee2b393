#include "tests/unit/proxy/world.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "services/egress-gateway/base/address.h"
#include "tests/unit/proxy/samples.h"

enum { CAPTURE_PORT = 15001, PATIENCE_SECONDS = 30 };

static int outside_namespace = -1, guest_namespace = -1;

static int make_namespace(const char *script)
{
    pid_t shell;
    int status;
    char *environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", NULL};
    if (unshare(CLONE_NEWNET) < 0)
        return -1;
    char *argv[] = {"sh", "-ec", (char *)script, NULL};
    assert_int_equal(posix_spawn(&shell, "/bin/sh", NULL, NULL, argv, environment), 0);
    assert_int_equal(waitpid(shell, &status, 0), shell);
    assert_int_equal(status, 0);
    return open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
}

int world_make(void **state)
{
    (void)state;
    (void)signal(SIGPIPE, SIG_IGN);
    guest_namespace = make_namespace(
        "ip link set lo up mtu 1500; ip address add 169.254.0.2/32 dev lo;"
        "ip route add local default dev lo src 169.254.0.2;"
        "nft 'add table ip capture;"
        " add chain ip capture sent { type filter hook prerouting priority mangle; };"
        " add rule ip capture sent ip saddr 169.254.0.2 meta l4proto { tcp, udp } "
        "tproxy to :15001'");
    outside_namespace = make_namespace("ip link set lo up; ip address add 203.0.113.1/24 dev lo;"
                                       "ip address add 10.9.0.1/24 dev lo");
    return 0;
}

bool world_exists(void)
{
    return guest_namespace >= 0 && outside_namespace >= 0;
}

static void turn_on(int fd, int level, int option)
{
    assert_int_equal(setsockopt(fd, level, option, &(int){1}, sizeof(int)), 0);
}

static int open_in(int namespace, int type, int protocol)
{
    assert_int_equal(setns(namespace, CLONE_NEWNET), 0);
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, protocol);
    assert_int_equal(setns(outside_namespace, CLONE_NEWNET), 0);
    const struct timeval patience = {PATIENCE_SECONDS};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    return fd;
}

static int bind_to(int fd, const char *address, int port)
{
    endpoint at = {.port = (uint16_t)port};
    assert_true(address_parse(address, &at.address));
    struct sockaddr_in local = socket_address_of(at);
    turn_on(fd, SOL_SOCKET, SO_REUSEADDR);
    assert_int_equal(bind(fd, (struct sockaddr *)&local, sizeof local), 0);
    return fd;
}

void world_open_capture(int fds[3])
{
    fds[0] = open_in(guest_namespace, SOCK_STREAM | SOCK_NONBLOCK, 0);
    fds[1] = open_in(guest_namespace, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    fds[2] = open_in(guest_namespace, SOCK_RAW | SOCK_NONBLOCK, IPPROTO_RAW);
    for (int i = 0; i < 2; i++) {
        turn_on(fds[i], SOL_IP, IP_TRANSPARENT);
        bind_to(fds[i], "0.0.0.0", CAPTURE_PORT);
    }
    turn_on(fds[1], SOL_IP, IP_RECVORIGDSTADDR);
    assert_int_equal(listen(fds[0], SOMAXCONN), 0);
}

static int connect_as_guest(int type, uint32_t address, int port)
{
    int fd = bind_to(open_in(guest_namespace, type, 0), "169.254.0.2", 0);
    struct sockaddr_in peer = socket_address_of((endpoint){address, (uint16_t)port});
    /* The proxy may have reset it already, which the first read then shows. */
    assert_true(connect(fd, (struct sockaddr *)&peer, sizeof peer) == 0 || errno == ECONNRESET);
    return fd;
}

pd_buffer guest_ask(const char *name, int type)
{
    uint32_t resolver;
    address_parse("169.254.0.1", &resolver);
    pd_autoclose int fd = connect_as_guest(SOCK_DGRAM, resolver, 53);
    pd_buffer message = sample_query(name, type);
    assert_int_equal(write(fd, message.data, message.length), message.length);
    pd_buffer_truncate(&message, 0);
    ssize_t size = read(fd, pd_buffer_reserve(&message, 512), 512);
    assert_true(size >= 12);
    pd_buffer_commit(&message, (size_t)size);
    return message;
}

uint32_t guest_lookup(const char *name)
{
    uint32_t address;
    if (address_parse(name, &address))
        return address;
    pd_autobuffer pd_buffer reply = guest_ask(name, 1);
    assert_true(reply.data[7] > 0);
    memcpy(&address, reply.data + reply.length - sizeof address, sizeof address);
    return ntohl(address);
}

int guest_connect(const char *to, int port)
{
    return connect_as_guest(SOCK_STREAM, guest_lookup(to), port);
}

int guest_datagrams(const char *to, int port)
{
    return connect_as_guest(SOCK_DGRAM, guest_lookup(to), port);
}

int outside_listen(const char *address, int port)
{
    int fd = bind_to(open_in(outside_namespace, SOCK_STREAM, 0), address, port);
    assert_int_equal(listen(fd, SOMAXCONN), 0);
    return fd;
}

int outside_datagrams(const char *address, int port)
{
    return bind_to(open_in(outside_namespace, SOCK_DGRAM, 0), address, port);
}

int take_caller(int listener)
{
    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    assert_true(fd >= 0);
    return fd;
}

bool is_readable(int fd)
{
    return poll(&(struct pollfd){fd, POLLIN}, 1, 0) > 0;
}

void say(int fd, const char *text)
{
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
}

void hear(int fd, const void *data, size_t length)
{
    pd_autofree char *heard = pd_alloc(length);
    assert_int_equal(recv(fd, heard, length, MSG_WAITALL), length);
    assert_memory_equal(heard, data, length);
}

void hear_text(int fd, const char *text)
{
    hear(fd, text, strlen(text));
}

void hear_until(int fd, const char *text)
{
    pd_autobuffer pd_buffer heard = {0};
    for (char byte; !strstr(pd_buffer_text(&heard), text) && read(fd, &byte, 1) == 1;)
        pd_buffer_append(&heard, &byte, 1);
    assert_contains(pd_buffer_text(&heard), text);
}

void hear_end(int fd)
{
    assert_int_equal(read(fd, &(char){0}, 1), 0);
}

void hear_reset(int fd)
{
    ssize_t size = read(fd, &(char){0}, 1);
    /* An earlier call may have been told of the reset, and then there is no peer. */
    struct sockaddr_in peer;
    assert_true(size == 0 || (size < 0 && errno == ECONNRESET));
    assert_int_equal(getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}), -1);
}
