#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "services/host-worker/runtime/internal.h"

enum { RETRY_MS = 20 };

/* Returns 0 or an errno value. */
static int exchange(const runtime *rt, const helper_request *request, int64_t deadline_ms,
                    helper_reply *reply, int *fd)
{
    struct sockaddr_un address = socket_address_at(rt->host_fd, HOST_HELPER_SOCKET);
    pd_autoclose int peer = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (peer < 0 || connect(peer, (struct sockaddr *)&address, sizeof address) < 0 ||
        send_with_fd(peer, request, sizeof *request, -1) < 0)
        return errno;
    int64_t left = PD_MAX(deadline_ms - pd_monotonic_ms(), (int64_t)RETRY_MS);
    if (poll(&(struct pollfd){.fd = peer, .events = POLLIN}, 1, (int)left) <= 0)
        return ETIMEDOUT;
    ssize_t count = receive_with_fd(peer, reply, sizeof *reply, fd);
    /* Every release's reply starts with the status. */
    if (count >= (ssize_t)sizeof reply->status)
        return 0;
    return count < 0 ? errno : ECONNRESET;
}

int helper_call(const runtime *rt, helper_request *request, int64_t wait_ms, helper_reply *reply,
                int *fd, pd_error *err)
{
    int64_t deadline = pd_monotonic_ms() + wait_ms;
    request->protocol = HELPER_PROTOCOL;
    *reply = (helper_reply){0};
    pd_autoclose int received = -1;
    for (int cause; (cause = exchange(rt, request, deadline, reply, &received)) != 0;) {
        if (cause == EACCES)
            return pd_fail(err, PD_PERMISSION_DENIED,
                           "the host helper of %s serves only its worker_user; run as that user",
                           rt->host_dir);
        if (pd_monotonic_ms() >= deadline) {
            pd_error_set_errno(err, cause, "paddock-host-helper does not answer in %s; start it",
                               rt->host_dir);
            if (err)
                err->code = PD_UNAVAILABLE;
            return -1;
        }
        pd_sleep_ms(RETRY_MS);
    }
    if (fd)
        *fd = pd_take_fd(&received);
    return reply->status.code == PD_OK ? 0 : pd_fail_with(err, &reply->status);
}

int helper_ask_once(const runtime *rt, helper_request *request, helper_reply *reply, pd_error *err)
{
    pd_autoclose int received = -1;
    request->protocol = HELPER_PROTOCOL;
    if (exchange(rt, request, pd_monotonic_ms() + RUNTIME_PATIENCE_MS, reply, &received) != 0)
        return pd_fail(err, PD_UNAVAILABLE, "the host helper is away");
    return reply->status.code == PD_OK ? 0 : pd_fail_with(err, &reply->status);
}

int helper_open(const runtime *rt, const char *vm_id, helper_handle handle, int *fd, pd_error *err)
{
    return helper_open_within(rt, vm_id, handle, RUNTIME_PATIENCE_MS, fd, err);
}

int helper_open_within(const runtime *rt, const char *vm_id, helper_handle handle, int64_t wait_ms,
                       int *fd, pd_error *err)
{
    helper_request request = {.verb = HELPER_OPEN, .handle = handle};
    pd_text_copy(request.vm_id, sizeof request.vm_id, vm_id);
    helper_reply reply;
    if (helper_call(rt, &request, wait_ms, &reply, fd, err) < 0)
        return -1;
    return *fd < 0 ? pd_fail(err, PD_RESOURCE_EXHAUSTED, "the worker has too many open files") : 0;
}
