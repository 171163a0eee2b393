/* Bytes both ways between a guest and the outside, with back-pressure and half-closes. */
#pragma once

#include "common/http/socket.h"

/* It borrows both sockets, which read to the end. */
typedef struct relay {
    pd_socket *guest;
    pd_socket *outside;
    uint64_t sent;
    uint64_t received;
} relay;

typedef enum relay_state {
    RELAY_OPEN,
    RELAY_FINISHED, /* both have ended, and all is with the kernel */
    RELAY_BREAKING, /* one has failed, and its last bytes are on their way; ask again soon */
    RELAY_BROKEN,
} relay_state;

/* Call it when either socket is ready. With `hold`, the guest's bytes stay in its input. */
relay_state relay_advance(relay *pair, bool hold);
