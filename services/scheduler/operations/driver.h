/* Takes operations through their steps. These calls block. */
#pragma once

#include "services/scheduler/policy/operation.h"
#include "services/scheduler/scheduler.h"

/* For one that the caller has just recorded: drives it, and gives it back with its outcome, which
 * may be a failure. It goes on past `deadline_ms` for as long as the claim is the caller's. */
int driver_run(struct scheduler *scheduler, const struct sandbox *sandbox, int64_t deadline_ms,
               operation_record **ended, pd_arena *arena, pd_error *err);

/* The same for one that somebody else drives. It takes over if their claim lapses. */
int driver_await(struct scheduler *scheduler, const operation_record *reference,
                 int64_t deadline_ms, operation_record **ended, pd_arena *arena, pd_error *err);

/* Drives whatever operation the sandbox has, if nobody else does. */
int driver_take_over(struct scheduler *scheduler, const char *sandbox_id, pd_error *err);
