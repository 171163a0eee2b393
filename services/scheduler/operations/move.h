/* What sets a move apart from a pause and a resume. Only this folder uses it. */
#pragma once

#include "services/scheduler/operations/run.h"
#include "services/scheduler/policy/drain.h"

/* After each of its snapshots. With the last, the sandbox is paused and placed in one transaction:
 * if no host has room, that fails, and it runs on where it is. */
int move_record_saved(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                      pd_error *err);

/* Tells the operator why, and puts the next try off. It does not save the sandbox. */
void move_record_failure(pd_db_transaction *transaction, struct sandbox *sandbox,
                         const pd_error *failure);
