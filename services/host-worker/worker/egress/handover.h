/* Keeps the host's egress-gateway in possession of each running sandbox's sockets, whichever of
 * the two restarts. While the gateway is away no sockets are open, so guests are refused at once.
 */
#pragma once

#include "common/loop/loop.h"
#include "services/host-worker/runtime/egress.h"

typedef struct handover handover;

typedef struct handover_options {
    const char *host_dir;
    /* Blocks, on a thread of the handover's. As egress_sockets_open. */
    egress_sockets *(*reopen)(void *user, const char *vm_id, pd_error *err);
    pd_callback *on_change; /* on the loop, when the gateway has come or gone */
    void *user;
} handover_options;

/* From any thread. */
handover *handover_new(pd_loop *loop, const handover_options *options, pd_error *err);

/* These two are for any thread, and do not wait. Adding takes `sockets`, which may be NULL. */
void handover_add(handover *self, const char *sandbox_id, uint32_t generation, const char *vm_id,
                  egress_sockets *sockets);
void handover_remove(handover *self, const char *sandbox_id, uint32_t generation);

/* The rest is for the loop's thread. */

/* The gateway loses every sandbox that has not been added by now. */
void handover_start(handover *self);
/* Leaves the gateway with what it has. Accepts NULL. */
void handover_stop(handover *self);
/* Once the loop has turned after stopping, and after the last call. Accepts NULL. */
void handover_free(handover *self);

bool handover_is_connected(const handover *self);
/* Where the gateway listens or last listened, or "". */
const char *handover_address(const handover *self);
