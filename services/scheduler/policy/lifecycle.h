/* The moves of a sandbox's life. Nothing else changes its state, and each move is one event. */
#pragma once

#include "services/scheduler/policy/sandbox.h"

enum move_kind {
    MOVE_CREATE,
    MOVE_START,
    MOVE_SET_DEADLINE,
    MOVE_SNAPSHOT,
    MOVE_PAUSE,
    MOVE_RESUME,
    MOVE_RECOVER,
    MOVE_ROLL_BACK,
    MOVE_FAIL,
    MOVE_DELETE,
};

struct move {
    enum move_kind kind;
    const char *cause; /* the event's detail, and a failure's text; may be NULL */
    int64_t deadline;  /* for the moves that leave it running, but MOVE_SNAPSHOT */
};

/* Changes `sandbox`, which then borrows the cause; or leaves it and fails, if its state does not
 * allow the move. */
int lifecycle_apply(struct sandbox *sandbox, const struct move *move, int64_t now, pd_error *err);

/* The event that tells of a move that has been applied. */
Paddock__V1__Event *lifecycle_event(const struct sandbox *sandbox, const struct move *move,
                                    pd_arena *arena);

/* The deadline `timeout_ms` after `now`; none for NO_TIMEOUT. */
int64_t lifecycle_deadline(int64_t timeout_ms, int64_t now);

/* The earliest deadline that is not before the present one and leaves `min_timeout_ms`. */
int64_t lifecycle_extended_deadline(const struct sandbox *sandbox, int64_t min_timeout_ms,
                                    int64_t now);
