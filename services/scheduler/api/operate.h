/* Calls that may need an operation.
 *
 * One transaction records the operation with the call's idempotency key, and the call then drives
 * it. A retry finds it by the key and waits for it, or gets its outcome; after a failure, a retry
 * begins a new one. */
#pragma once

#include "services/scheduler/api/call.h"
#include "services/scheduler/operations/record.h"

/* Locks or makes the sandbox. Returns either the operation that it has given it, or an immediate
 * one; or NULL. It runs again while it fails for a busy sandbox, or briefly for lack of heartbeats.
 */
typedef operation_record *operation_planner(pd_db_transaction *transaction, struct call *call,
                                            struct sandbox *sandbox, pd_error *err);

/* The operation with its outcome, if that is a success. */
operation_record *operate(struct call *call, operation_planner *plan, pd_error *err);

/* The same, beginning the public call first. */
operation_record *operate_call(pd_rpc_context *context, const void *request,
                               operation_planner *plan, pd_error *err);

/* Locks a live sandbox of the caller's that has no operation. */
int operate_lock_free(pd_db_transaction *transaction, const struct call *call, const char *id,
                      struct sandbox *sandbox, pd_error *err);

/* Before an operation that may go back to `point`: fetches the audit event that it names, if any.
 */
int operate_find_event(struct call *call, const char *sandbox_id, const Paddock__V1__Point *point,
                       pd_error *err);

/* Locks the snapshot at a point in the sandbox's history. */
int operate_lock_point(pd_db_transaction *transaction, const struct call *call,
                       const struct sandbox *sandbox, const Paddock__V1__Point *point,
                       struct snapshot *snapshot, pd_error *err);

/* Places and records a new sandbox that has begun its create. `source` is locked, or NULL for a
 * stock template. */
int operate_plan_create(pd_db_transaction *transaction, const struct call *call,
                        struct sandbox *sandbox, const struct snapshot *source, pd_error *err);

/* Plans a start from the snapshot, in its shape. */
void operate_plan_restore(operation_record *operation, const struct snapshot *source,
                          bool disk_only, pd_arena *arena);
