/* Steps of operations that are taken inside a transaction, on a sandbox that is new or locked. */
#pragma once

#include "services/scheduler/fleet/roster.h"
#include "services/scheduler/policy/operation.h"
#include "services/scheduler/store/sandboxes.h"
#include "services/scheduler/store/snapshots.h"

/* Takes the step PLACE for one sandbox, or for the children of one fork: gives each a host and its
 * next generation. `source` is their plan's snapshot, locked, or NULL. It does not save them. */
int record_placement(pd_db_transaction *transaction, struct roster *roster,
                     struct sandbox *const *sandboxes, size_t count, const struct snapshot *source,
                     pd_arena *arena, pd_error *err);

/* The same for one, locking the plan's snapshot itself. */
int record_placement_alone(pd_db_transaction *transaction, struct roster *roster,
                           struct sandbox *sandbox, pd_arena *arena, pd_error *err);

/* Ends the sandbox's operation, with `failure` unless that is NULL, and saves the sandbox. */
void record_end(pd_db_transaction *transaction, struct sandbox *sandbox, const pd_error *failure,
                pd_arena *arena);

/* Fails or deletes the sandbox, whatever operation it has, and saves it. */
int record_interruption(pd_db_transaction *transaction, struct sandbox *sandbox,
                        const struct move *move, pd_arena *arena, pd_error *err);
