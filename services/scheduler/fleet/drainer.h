/* Moves the sandboxes of draining hosts. Every replica runs one; a sandbox's record decides which
 * of them begins its move. */
#pragma once

#include "services/scheduler/policy/host.h"
#include "services/scheduler/scheduler.h"

pd_ticker *drainer_start(struct scheduler *scheduler);

struct drain_progress {
    uint32_t remaining;
    const char *obstacle; /* "" if there is none */
};

int drainer_progress(struct scheduler *scheduler, const struct host *host,
                     struct drain_progress *progress, pd_arena *arena, pd_error *err);
