/* Operations that have ended, for callers who wait for them or repeat their call. */
#pragma once

#include "common/db/db.h"
#include "services/scheduler/policy/operation.h"

/* Queued. It replaces an earlier outcome of the same operation. */
void outcomes_save(pd_db_transaction *transaction, const operation_record *operation);

/* Locks it. Sets `operation` to NULL if it has not ended. */
int outcomes_find(pd_db_transaction *transaction, const char *id, operation_record **operation,
                  pd_arena *arena, pd_error *err);
