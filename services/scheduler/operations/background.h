/* Operations that no caller waits for, or whose caller's replica is gone. */
#pragma once

#include "services/scheduler/policy/operation.h"
#include "services/scheduler/scheduler.h"

struct background *background_new(struct scheduler *scheduler);
void background_free(struct background *background);

enum chore {
    CHORE_ROLLING_SNAPSHOT,
    CHORE_IDLE_PAUSE,
    CHORE_TIMEOUT_PAUSE,
    CHORE_BUDGET_PAUSE,
    CHORE_RELEASE,
    CHORE_RESUME, /* of a stranded sandbox */
    CHORE_MOVE,
};

/* Both act on what was `seen`, and do nothing if the sandbox's record has changed since. */
int background_begin(struct scheduler *scheduler, const struct sandbox *seen, enum chore chore,
                     pd_error *err);
int background_interrupt(struct scheduler *scheduler, const struct sandbox *seen,
                         const struct move *move, pd_error *err);

/* Has every operation driven whose claim has lapsed. */
int background_take_over(struct scheduler *scheduler, pd_error *err);
