/* Carries each sandbox's log and metrics from its guest to the governor. No sandbox waits for it:
 * while the governor is away, what does not fit here waits in the guest, or is dropped there. */
#pragma once

#include "common/rpc/client.h"
#include "services/host-worker/worker/guest/guest.h"

typedef struct reporter reporter;

/* On the loop's thread. Borrows `governor`. */
reporter *reporter_new(pd_loop *loop, pd_rpc_channel *governor);
/* On the loop's thread, once the loop has turned after the last call. Drops what is unsent. */
void reporter_free(reporter *self);

/* From any thread, without waiting: listens to `source` until that is destroyed or released. */
void reporter_add(reporter *self, const char *sandbox_id, guest *source);
