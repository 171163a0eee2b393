#include "services/host-worker/launch/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/text.h"
#include "services/host-worker/launch/layout.h"

typedef union control_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} control_space;

#define IS_TEXT(field) (memchr(field, '\0', sizeof(field)) != NULL)

int helper_request_check(const helper_request *request, size_t length, pd_error *err)
{
    if (length != sizeof *request || request->protocol != HELPER_PROTOCOL)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the worker and the host helper are of different releases; restart both");
    if (request->verb > HELPER_DESTROY || request->handle > HANDLE_EGRESS_REPLIES ||
        request->cpu_baseline >= CPU_BASELINE_COUNT || !IS_TEXT(request->vm_id) ||
        !IS_TEXT(request->snapshot_id) || !IS_TEXT(request->fingerprint))
        return pd_fail(err, PD_INVALID_ARGUMENT, "the request is malformed");
    bool needs_vm = request->verb != HELPER_DESCRIBE && request->verb != HELPER_NEXT &&
                    !(request->verb == HELPER_OPEN && request->handle == HANDLE_MODULES);
    if ((needs_vm && !id_is_valid(request->vm_id)) ||
        (request->snapshot_id[0] && !id_is_valid(request->snapshot_id)))
        return pd_fail(err, PD_INVALID_ARGUMENT, "an id has only lower-case letters and digits");
    return request->verb == HELPER_LAUNCH ? vm_shape_check(&request->shape, err) : 0;
}

ssize_t send_with_fd(int socket, const void *data, size_t length, int fd)
{
    control_space control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, length}, .msg_iovlen = 1};
    if (fd >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t receive_with_fd(int socket, void *data, size_t length, int *fd)
{
    control_space control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){data, length},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof *fd)};
    ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    *fd = -1;
    if (count >= 0 && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&control.header), sizeof *fd);
    return count;
}

struct sockaddr_un socket_address_at(int folder, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    pd_assert(pd_text_format(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s%s",
                             folder, name[0] ? "/" : "", name));
    return address;
}
