/* The serving end of client/client.h and client/remote.h. */
#pragma once

#include "services/host-worker/pager/mount/waiting.h"

/* Answers each connection on a thread of its own, so that an import holds up nothing else.
 * Returns only if `listener` is of no use. */
int control_serve(int listener, store *files, waiting *waiters, pd_error *err);
