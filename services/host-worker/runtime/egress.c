#include "services/host-worker/runtime/egress.h"

#include <stdlib.h>

#include "services/host-worker/runtime/internal.h"

#define HELPER_WAIT_MS 5000

egress_sockets *egress_sockets_open(const runtime *rt, const char *vm_id, pd_error *err)
{
    static const helper_handle handles[EGRESS_SOCKET_COUNT] = {
        [EGRESS_LISTENER] = HANDLE_EGRESS_LISTENER,
        [EGRESS_DATAGRAMS] = HANDLE_EGRESS_DATAGRAMS,
        [EGRESS_REPLIES] = HANDLE_EGRESS_REPLIES,
    };
    pd_auto(egress_sockets) egress_sockets *sockets = pd_new(egress_sockets);
    *sockets = (egress_sockets){{-1, -1, -1}};
    for (size_t i = 0; i < EGRESS_SOCKET_COUNT; i++)
        if (helper_open_within(rt, vm_id, handles[i], HELPER_WAIT_MS, &sockets->fds[i], err) < 0)
            return NULL;
    return pd_take(sockets);
}

void egress_sockets_close(egress_sockets *sockets)
{
    for (size_t i = 0; sockets && i < EGRESS_SOCKET_COUNT; i++)
        pd_close(&sockets->fds[i]);
    free(sockets);
}
