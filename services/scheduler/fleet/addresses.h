/* The IPv4 addresses of the fleet's machines, which gateways keep closed to sandboxes. Names are
 * resolved in the background, so that a slow resolver delays no call. Any thread may use it. */
#pragma once

#include "services/scheduler/scheduler.h"

/* Returns once it has looked for the first time. */
struct addresses *addresses_start(struct scheduler *scheduler);
void addresses_stop(struct addresses *addresses);

/* Sorted, each once, in `arena`. */
char **addresses_list(struct addresses *addresses, size_t *count, pd_arena *arena);
