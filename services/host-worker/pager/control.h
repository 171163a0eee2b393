/* The serving end of client/client.h. */
#pragma once

#include "services/host-worker/pager/store/store.h"

/* Answers each connection on a thread of its own, so that an import holds up nothing else.
 * Returns only if `listener` is of no use. */
int control_serve(int listener, store *files, pd_error *err);
