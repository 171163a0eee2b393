/* Bytes with descriptors, over a Unix socket. Both calls return what sendmsg and recvmsg do. */
#pragma once

#include <sys/types.h>

#define PD_LINK_MAX_FDS 3

typedef struct pd_fds {
    int items[PD_LINK_MAX_FDS];
    size_t count;
} pd_fds;

/* Closes those that are not -1, and leaves none. */
void pd_fds_close(pd_fds *fds);

/* The descriptors travel with the first byte, and stay the caller's. */
ssize_t pd_send_with_fds(int socket, const void *data, size_t length, const pd_fds *fds);

/* Fails with EMSGSIZE, and keeps none, if more came than fit in `fds` or in this process. */
ssize_t pd_receive_with_fds(int socket, void *data, size_t length, pd_fds *fds);
