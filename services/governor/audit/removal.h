/* Removing from audit logs when somebody asks. It goes in steps, so no statement runs for long. */
#pragma once

#include <stdatomic.h>

#include "services/governor/audit/append.h"

/* Appends `purge`, and then erases the events of its sandbox's earlier records, or with a
 * `position` only that one's. Records about the log itself are spared. */
int audit_purge(pd_db *db, const char *tenant_id, pd_audit_event *purge, int64_t position,
                uint64_t *purged_count, pd_error *err);

/* Erases a deleted tenant's log. From its first step on, nothing is listed or added any more. */
int audit_erase(pd_db *db, const char *tenant_id, pd_error *err);

/* Finishes erasures that were cut short. Ends early once `*stop` is set. */
int audit_finish_erasures(pd_db *db, const atomic_bool *stop, pd_error *err);
