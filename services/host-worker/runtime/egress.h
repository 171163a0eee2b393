/* A VM's only way out. Whoever holds these sockets gets all its TCP and UDP; while nobody does, its
 * packets are refused. */
#pragma once

#include "services/host-worker/runtime/runtime.h"

/* A transparent TCP listener, a transparent UDP socket, and a raw socket for UDP replies. */
enum { EGRESS_LISTENER, EGRESS_DATAGRAMS, EGRESS_REPLIES, EGRESS_SOCKET_COUNT };

/* All are non-blocking. They keep the VM's namespace alive. */
typedef struct egress_sockets {
    int fds[EGRESS_SOCKET_COUNT];
} egress_sockets;

/* Safe beside any call on that VM. It waits only briefly for the helper, and fails with PD_ABORTED
 * while an earlier set is open anywhere. */
egress_sockets *egress_sockets_open(const runtime *rt, const char *vm_id, pd_error *err);
/* Accepts NULL. */
void egress_sockets_close(egress_sockets *sockets);
PD_DEFINE_CLEANUP(egress_sockets, egress_sockets_close)
