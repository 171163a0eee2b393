/* Operations: work on a sandbox that needs its host. A sandbox has one at a time, in its record.
 *
 *   create, child, resume   PLACE, START
 *   pause, snapshot         SAVE
 *   rollback                SAVE if it runs, then PLACE, START
 *   move                    SAVE while it runs, SAVE and PLACE at once, then START as a resume
 *   release                 RELEASE
 *
 * Whoever holds the claim drives it. A claim that is not renewed lapses, and any replica goes on
 * from the recorded step. A delete or a failure ends the operation at once. */
#pragma once

#include "services/scheduler/policy/lifecycle.h"
#include "services/scheduler/policy/snapshot.h"

#define CLAIM_LIFETIME (5 * US_PER_SECOND)
/* For a start, which may boot a VM in emulation, and for one attempt to save. */
#define START_TIMEOUT (600 * US_PER_SECOND)
#define SAVE_TIMEOUT US_PER_HOUR
/* A save is tried again only if the replica that drove it is lost. */
#define MAX_SAVE_ATTEMPTS 3

typedef Paddock__Internal__V1__Operation__Kind operation_kind;
#define OPERATION_CREATE PADDOCK__INTERNAL__V1__OPERATION__KIND__KIND_CREATE
#define OPERATION_CHILD PADDOCK__INTERNAL__V1__OPERATION__KIND__KIND_CHILD
#define OPERATION_RESUME PADDOCK__INTERNAL__V1__OPERATION__KIND__KIND_RESUME
#define OPERATION_ROLLBACK PADDOCK__INTERNAL__V1__OPERATION__KIND__KIND_ROLLBACK
#define OPERATION_PAUSE PADDOCK__INTERNAL__V1__OPERATION__KIND__KIND_PAUSE
#define OPERATION_SNAPSHOT PADDOCK__INTERNAL__V1__OPERATION__KIND__KIND_SNAPSHOT
#define OPERATION_RELEASE PADDOCK__INTERNAL__V1__OPERATION__KIND__KIND_RELEASE
#define OPERATION_MOVE PADDOCK__INTERNAL__V1__OPERATION__KIND__KIND_MOVE

typedef Paddock__Internal__V1__Operation__Step operation_step;
#define STEP_SAVE PADDOCK__INTERNAL__V1__OPERATION__STEP__STEP_SAVE
#define STEP_PLACE PADDOCK__INTERNAL__V1__OPERATION__STEP__STEP_PLACE
#define STEP_START PADDOCK__INTERNAL__V1__OPERATION__STEP__STEP_START
#define STEP_RELEASE PADDOCK__INTERNAL__V1__OPERATION__STEP__STEP_RELEASE

typedef Paddock__Internal__V1__Operation__Start start_plan;
typedef Paddock__Internal__V1__Operation__Save save_plan;
typedef Paddock__Internal__V1__Operation__Outcome operation_outcome;

/* One that no sandbox holds, for a call that a host has no part in. */
operation_record *operation_immediate(const struct sandbox *sandbox, pd_arena *arena);

/* A copy with nothing but its id and its sandbox's. */
operation_record *operation_reference(const operation_record *operation, pd_arena *arena);

/* PD_ABORTED, with reason SANDBOX_BUSY, while the sandbox has an operation. */
int operation_check_free(const struct sandbox *sandbox, pd_error *err);

/* Gives a free sandbox an operation, which the caller then holds the claim of. Its start is planned
 * in the sandbox's shape and with its last timeout. */
operation_record *operation_begin(struct sandbox *sandbox, operation_kind kind, int64_t now,
                                  pd_arena *arena);

/* Plans the save of a pause, a snapshot or a rollback. */
void operation_plan_save(operation_record *operation, snapshot_kind kind, bool disk_only);

bool operation_is_at(const struct sandbox *sandbox, operation_step step);

/* Whether its VM stays stopped after the save. */
bool operation_holds_vm(const operation_record *operation);

/* Whether a call on the sandbox's processes or files should wait for it to run. */
bool operation_wakes(const struct sandbox *sandbox);

/* What the sandbox's record learns from a save that succeeded, or failed. */
void operation_note_saved(struct sandbox *sandbox, const struct snapshot *snapshot);
void operation_note_setback(struct sandbox *sandbox, int64_t now);
/* The tenant's quota has refused it. That puts off the next save, but is no setback: those hold up
 * a move too. */
void operation_note_refusal(struct sandbox *sandbox, int64_t now);

/* The move of a start that succeeded. */
struct move operation_start_move(const operation_record *operation, int64_t now);

/* Whether another host might succeed where one has refused a start like this. */
bool operation_may_start_elsewhere(const pd_error *failure);

/* Fills `err` from an outcome and returns -1, unless that is a success. */
int operation_check_outcome(const operation_record *operation, pd_error *err);
