/* The rows of jobs. At most one job with a key runs for a tenant, on whichever replica. */
#pragma once

#include "common/base/random.h"
#include "services/template-builder/tables/scope.h"

/* Takes `key` as the job `id` unless a living job has it. `holder` gets the id of the one that
 * does, and is empty in the rare case that it has just ended. */
int leases_claim(const struct scope *scope, const char *id, const char *key, int64_t lease_ms,
                 char holder[PD_ID_SIZE], pd_error *err);

/* Extends these jobs of any tenants. `kept` gets the ids of those that still exist. */
int leases_renew(const struct scope *scope, const pd_db_value *ids, size_t count, int64_t lease_ms,
                 pd_db_rows *kept, pd_error *err);

/* In a transaction: fails with PD_ABORTED unless the job still runs, which it then does until the
 * commit. */
int leases_check(const struct scope *scope, const char *id, pd_error *err);

/* Records how it ended: with `failure` if that is not NULL. */
int leases_end(const struct scope *scope, const char *id, const char *result,
               const pd_error *failure, pd_error *err);

/* Removes it without an outcome, so that whoever waits for it does the work. */
int leases_drop(const struct scope *scope, const char *id, pd_error *err);

enum job_state { JOB_GONE, JOB_RUNNING, JOB_SUCCEEDED };

/* If the job has failed, so does this, with its error. */
int leases_outcome(const struct scope *scope, const char *id, enum job_state *state,
                   const char **result, pd_error *err);

/* 1 if a job with this key has failed within the last minute, or 0. */
int leases_failed_lately(const struct scope *scope, const char *key, pd_error *err);

/* Keeps a held snapshot until the job ends. One that is gone is PD_UNAVAILABLE: look again. */
int leases_pin(const struct scope *scope, const char *id, const char *snapshot_id, pd_error *err);

/* The same for a snapshot that the job has just made. */
int leases_hold(const struct scope *scope, const char *id, const char *snapshot_id,
                uint32_t disk_mib, pd_error *err);
