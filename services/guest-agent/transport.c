#include "services/guest-agent/transport.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/vm_sockets.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/channel/channel.h"
#include "services/guest-agent/boot/boot.h"

enum { VSOCK_PORT = 1024, VSOCK_BACKLOG = 8 };

struct transport {
    struct agent *agent;
    pd_channel *channel;
    int device; /* the serial port or the listener */
    int edges;  /* for a serial port: an epoll that reports its changes */
    pd_watch *watch;
};

static void on_call(void *user, const char *path, pd_stream *stream)
{
    struct transport *transport = user;
    agent_serve(transport->agent, path, stream, false);
}

/* A port with no host is always ready, with a hang-up. So the agent waits for it to change. It
 * stays open meanwhile, because closing it would drop what the next host has sent. */
static void await_serial_host(void *user, const pd_error *cause)
{
    (void)cause;
    struct transport *transport = user;
    struct epoll_event event = {.events = EPOLLIN | EPOLLOUT | EPOLLET};
    epoll_ctl(transport->edges, EPOLL_CTL_ADD, transport->device, &event);
    pd_watch_want(transport->watch, true, false);
}

static void on_serial_change(void *user)
{
    struct transport *transport = user;
    struct epoll_event event;
    if (epoll_wait(transport->edges, &event, 1, 0) < 1 || (event.events & EPOLLHUP))
        return;
    pd_error err;
    if (pd_channel_reopen(transport->channel, fcntl(transport->device, F_DUPFD_CLOEXEC, 0), &err) <
        0) {
        pd_log_error("cannot use the serial port: %s", err.message);
        return;
    }
    epoll_ctl(transport->edges, EPOLL_CTL_DEL, transport->device, NULL);
    pd_watch_want(transport->watch, false, false);
}

static int start_serial(struct transport *transport, pd_error *err)
{
    pd_autofree char *path = boot_await_device("/dev/vport*p1", err);
    if (!path)
        return -1;
    transport->device = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    transport->edges = epoll_create1(EPOLL_CLOEXEC);
    if (transport->device < 0 || transport->edges < 0)
        return pd_fail_errno(err, errno, "cannot open %s", path);
    transport->watch =
        pd_watch_new(transport->agent->loop, transport->edges, on_serial_change, transport, err);
    if (!transport->watch)
        return -1;
    await_serial_host(transport, NULL);
    return 0;
}

static void on_vsock_connection(void *user)
{
    struct transport *transport = user;
    struct sockaddr_vm peer = {0};
    pd_autoclose int fd = accept4(transport->device, (struct sockaddr *)&peer,
                                  &(socklen_t){sizeof peer}, SOCK_CLOEXEC);
    pd_error err;
    if (fd >= 0 && peer.svm_cid == VMADDR_CID_HOST &&
        pd_channel_attach(transport->channel, pd_take_fd(&fd), &err) < 0)
        pd_log_error("cannot use the host's connection: %s", err.message);
}

static int start_vsock(struct transport *transport, pd_error *err)
{
    const struct sockaddr_vm address = {
        .svm_family = AF_VSOCK, .svm_port = VSOCK_PORT, .svm_cid = VMADDR_CID_ANY};
    int fd = transport->device = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, VSOCK_BACKLOG) < 0)
        return pd_fail_errno(err, errno, "cannot listen on vsock port %d", VSOCK_PORT);
    transport->watch =
        pd_watch_new(transport->agent->loop, fd, on_vsock_connection, transport, err);
    if (!transport->watch)
        return -1;
    pd_watch_want(transport->watch, true, false);
    return 0;
}

int transport_start(struct agent *agent, pd_error *err)
{
    pd_autobuffer pd_buffer line = {0};
    if (pd_file_read(AT_FDCWD, "/proc/cmdline", 64 * PD_KIB, &line, err) < 0)
        return -1;
    bool serial = strstr(pd_buffer_text(&line), "paddock.channel=serial");
    if (!serial && !strstr(pd_buffer_text(&line), "paddock.channel=vsock"))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "the kernel's command line needs paddock.channel=serial or =vsock");

    struct transport *transport = pd_new(struct transport);
    transport->agent = agent;
    const pd_channel_options options = {
        .lost = serial ? await_serial_host : NULL, .called = on_call, .user = transport};
    transport->channel = pd_channel_new_guest(agent->loop, &options);
    return serial ? start_serial(transport, err) : start_vsock(transport, err);
}
