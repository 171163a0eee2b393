#include "services/host-worker/pager/client/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

typedef union descriptor_space {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} descriptor_space;

int pager_request_send(int connection, const pager_request *request, int fd, pd_error *err)
{
    descriptor_space space = {.bytes = {0}};
    struct iovec body = {(void *)request, sizeof *request};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (fd >= 0) {
        space.header.cmsg_level = SOL_SOCKET;
        space.header.cmsg_type = SCM_RIGHTS;
        space.header.cmsg_len = CMSG_LEN(sizeof fd);
        memcpy(CMSG_DATA(&space.header), &fd, sizeof fd);
        message.msg_control = &space;
        message.msg_controllen = sizeof space;
    }
    if (TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL)) < 0)
        return pd_fail_errno(err, errno, "cannot send to the pager");
    return 0;
}

int pager_request_receive(int connection, pager_request *request, int *fd, pd_error *err)
{
    descriptor_space space = {.bytes = {0}};
    struct iovec body = {request, sizeof *request};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &space,
                             .msg_controllen = CMSG_LEN(sizeof *fd)};
    *fd = -1;
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC));
    if (size < 0)
        return pd_fail_errno(err, errno, "cannot receive a request");
    if (space.header.cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(&space.header), sizeof *fd);
    if (size != sizeof *request || request->version != PAGER_PROTOCOL_VERSION)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "the pager speaks version %d of its protocol: run the worker and the pager "
                       "from the same release",
                       PAGER_PROTOCOL_VERSION);
    if (request->id[PAGER_ID_SIZE - 1] || request->source[PAGER_ID_SIZE - 1])
        return pd_fail(err, PD_INVALID_ARGUMENT, "an id has no end");
    return 0;
}
