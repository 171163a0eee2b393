#include "services/host-worker/runtime/link.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "services/host-worker/runtime/internal.h"

enum { READ_STEP = 4096, BACKLOG_PAUSE_MS = 5 };

/* Returns once `fd` is ready or `most_ms` have passed. */
static int wait_for(const vmm_link *link, int fd, short events, int64_t most_ms, pd_error *err)
{
    int64_t left = link->deadline_ms - pd_monotonic_ms();
    if (left <= 0)
        return pd_fail(err, PD_DEADLINE_EXCEEDED, "the VMM did not answer in time");
    struct pollfd fds[] = {{.fd = fd, .events = events}, {.fd = link->exit_fd, .events = POLLIN}};
    if (poll(fds, PD_COUNT(fds), (int)PD_MIN(left, most_ms)) < 0 && errno != EINTR)
        return pd_fail_errno(err, errno, "cannot wait for the VMM");
    if (fds[1].revents && !fds[0].revents)
        return pd_fail(err, PD_UNAVAILABLE, "the VMM has ended");
    return 0;
}

static int hung_up(pd_error *err)
{
    return pd_fail(err, PD_UNAVAILABLE, "the VMM hung up");
}

int link_pause(const vmm_link *link, int milliseconds, pd_error *err)
{
    return wait_for(link, -1, 0, milliseconds, err);
}

int link_suspend(const vmm_link *link, bool suspended, pd_error *err)
{
    /* A signal to a process that has ended but is not yet reaped would succeed. */
    if (link_pause(link, 0, err) < 0)
        return -1;
    helper_request request = {.verb = suspended ? HELPER_SUSPEND : HELPER_WAKE};
    pd_text_copy(request.vm_id, sizeof request.vm_id, link->vm_id);
    helper_reply reply;
    return helper_call(link->rt, &request, link->deadline_ms - pd_monotonic_ms(), &reply, NULL,
                       err);
}

int link_open(const vmm_link *link, const char *path, int flags, int *fd, pd_error *err)
{
    /* O_NONBLOCK, because a FIFO in the file's place would otherwise hold the caller. */
    struct open_how how = {.flags =
                               (unsigned)(flags | O_CLOEXEC | (flags & O_PATH ? 0 : O_NONBLOCK)),
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    *fd = (int)syscall(SYS_openat2, link->folder, path, &how, sizeof how);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot open the VM's %s", path) : 0;
}

int link_connect(const vmm_link *link, const char *path, int *fd, pd_error *err)
{
    pd_autoclose int node = -1;
    if (link_pause(link, 0, err) < 0 || link_open(link, path, O_PATH, &node, err) < 0)
        return -1;
    pd_autoclose int stream = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (stream < 0)
        return pd_fail_errno(err, errno, "cannot make a socket");
    struct sockaddr_un address = socket_address_at(node, "");
    while (connect(stream, (struct sockaddr *)&address, sizeof address) < 0) {
        if (errno == ECONNREFUSED)
            return pd_fail(err, PD_NOT_FOUND, "the VMM does not listen on %s", path);
        if (errno != EAGAIN)
            return pd_fail_errno(err, errno, "cannot connect to the VM's %s", path);
        if (link_pause(link, BACKLOG_PAUSE_MS, err) < 0)
            return -1;
    }
    *fd = pd_take_fd(&stream);
    return 0;
}

int link_send(const vmm_link *link, int fd, const void *data, size_t length, int passed_fd,
              pd_error *err)
{
    for (size_t done = 0; done < length;) {
        if (wait_for(link, fd, POLLOUT, INT32_MAX, err) < 0)
            return -1;
        ssize_t count =
            send_with_fd(fd, (const char *)data + done, length - done, done ? -1 : passed_fd);
        if (count < 0 && errno != EAGAIN)
            return hung_up(err);
        done += count > 0 ? (size_t)count : 0;
    }
    return 0;
}

int link_receive(const vmm_link *link, int fd, pd_buffer *in, size_t limit, pd_error *err)
{
    if (in->length >= limit)
        return pd_fail(err, PD_RESOURCE_EXHAUSTED, "the VMM's answer is over %zu bytes", limit);
    size_t room = PD_MIN(limit - in->length, (size_t)READ_STEP);
    for (;;) {
        if (wait_for(link, fd, POLLIN, INT32_MAX, err) < 0)
            return -1;
        ssize_t count = recv(fd, pd_buffer_reserve(in, room), room, MSG_DONTWAIT);
        if (count > 0) {
            pd_buffer_commit(in, (size_t)count);
            return 0;
        }
        if (count == 0 || (errno != EAGAIN && errno != EINTR))
            return hung_up(err);
    }
}
