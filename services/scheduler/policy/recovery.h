/* What becomes of a sandbox whose host is lost. It is paused in its last snapshot with memory, and
 * is then stranded: the scheduler tries to resume it until that works. */
#pragma once

#include "services/scheduler/policy/operation.h"

/* The detail of that pause's event. */
#define CAUSE_HOST_LOST "host_lost"

/* Why the sandbox must fail instead, or NULL. `saved` is the snapshot that recovery_source_id
 * names, or NULL if there is none. */
const char *recovery_objection(const struct sandbox *sandbox, const struct snapshot *saved);

/* The latest state that the store keeps for its VM; "" if there is none. */
const char *recovery_source_id(const struct sandbox *sandbox);

/* For a sandbox that is about to be paused: notes the loss, and returns the snapshot to pause it
 * in. That shares the data of `saved`, which its owner may have deleted or may yet delete. */
struct snapshot recovery_note_loss(struct sandbox *sandbox, const struct snapshot *saved,
                                   int64_t history_now, pd_arena *arena);

/* Gives a free, paused sandbox a resume that nobody waits for, and sets when to try the next. */
void recovery_begin_resume(struct sandbox *sandbox, int64_t now, pd_arena *arena);

/* What the record learns from a start that has failed, or has succeeded. The second comes before
 * `move` is applied, and turns a resume that ends a recovery into MOVE_RECOVER. Both return whether
 * `recovery` has changed. */
bool recovery_note_failed_start(struct sandbox *sandbox, const pd_error *failure, pd_arena *arena);
bool recovery_note_start(struct sandbox *sandbox, struct move *move, pd_arena *arena);

/* The last generation that was given up while its VM may have lived on, or 0. */
uint32_t recovery_lost_generation(const struct sandbox *sandbox);
