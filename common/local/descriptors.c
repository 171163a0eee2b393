#include "common/local/descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/memory.h"

typedef union control_space {
    char bytes[CMSG_SPACE(PD_LINK_MAX_FDS * sizeof(int))];
    struct cmsghdr header;
} control_space;

void pd_fds_close(pd_fds *fds)
{
    while (fds->count)
        pd_close(&fds->items[--fds->count]);
}

ssize_t pd_send_with_fds(int socket, const void *data, size_t length, const pd_fds *fds)
{
    control_space control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, length}, .msg_iovlen = 1};
    size_t size = fds->count * sizeof(int);
    if (size) {
        control.header.cmsg_len = CMSG_LEN(size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), fds->items, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t pd_receive_with_fds(int socket, void *data, size_t length, pd_fds *fds)
{
    control_space control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){data, length},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof fds->items)};
    ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    fds->count = 0;
    if (count < 0)
        return -1;
    if (control.header.cmsg_level == SOL_SOCKET && control.header.cmsg_type == SCM_RIGHTS) {
        fds->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->items, control.bytes + CMSG_LEN(0), fds->count * sizeof(int));
    }
    if (message.msg_flags & MSG_CTRUNC) {
        pd_fds_close(fds);
        errno = EMSGSIZE;
        return -1;
    }
    return count;
}
