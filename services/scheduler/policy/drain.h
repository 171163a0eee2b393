/* Which of a draining host's sandboxes move next, and what a move does to its operation. */
#pragma once

#include "services/scheduler/policy/host.h"
#include "services/scheduler/policy/operation.h"

/* From one host at a time. */
#define MAX_MOVES 4
/* A move that fails has stopped its sandbox for nothing, so it is not tried again soon. */
#define MOVE_BACKOFF (30 * US_PER_SECOND)

struct drain_survey {
    const struct host *host;
    const char *last_failure;        /* of a move from it, or "" */
    const struct sandbox *sandboxes; /* all that it holds or that are leaving it, among others */
    size_t count;
    struct host_list fleet; /* whose usage is changed, as if the moves had happened */
    int64_t now;
};

struct drain_plan {
    const struct sandbox *next[MAX_MOVES];
    size_t next_count;
    uint32_t remaining;   /* on the host, or on their way from it */
    const char *obstacle; /* "" if there is none */
};

/* For a host that does not drain, it only counts. */
struct drain_plan drain_decide(struct drain_survey *survey, pd_arena *arena);

/* Whether the sandbox's operation is either half of a move. */
bool move_is_under_way(const struct sandbox *sandbox);

/* Whether the snapshot that is being taken is the last of a move. The tenant's storage quota does
 * not refuse that one: no tenant can ask for it, and it is kept only if the sandbox leaves. */
bool move_passes_quota(const struct sandbox *sandbox);

/* After the first of a move's two snapshots, which leaves little for the second to store; or in
 * place of that. */
void move_plan_last_save(operation_record *operation);

/* After the second, while the sandbox still counts as running: turns the move into a resume from
 * that snapshot, under the same deadline. */
void move_plan_resume(struct sandbox *sandbox, pd_arena *arena);
