/* The steps SAVE and RELEASE. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/reason.h"
#include "services/scheduler/history/clock.h"
#include "services/scheduler/operations/move.h"

#define RELEASE_TIMEOUT_MS 10000

static int record_setback(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                          void *failure, pd_error *err)
{
    (void)err;
    if (pd_error_is(failure, PD_REASON_QUOTA_EXCEEDED) && !move_is_under_way(sandbox))
        operation_note_refusal(sandbox, pd_wall_us());
    else
        operation_note_setback(sandbox, pd_wall_us());
    if (move_is_under_way(sandbox))
        move_record_failure(transaction, sandbox, failure);
    record_end(transaction, sandbox, failure, run->arena);
    return 0;
}

/* An id is good for one call, so each attempt has a snapshot of its own. */
static int record_attempt(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                          void *user, pd_error *err)
{
    (void)err;
    struct snapshot *snapshot = user;
    save_plan *plan = sandbox->operation->save;
    if (plan->attempts++ > 0)
        snapshots_abandon_pending(transaction, sandbox->id);
    *snapshot =
        snapshot_new(sandbox, plan->kind, plan->disk_only, history_now(run->scheduler), run->arena);
    snapshots_add_pending(transaction, snapshot);
    sandboxes_save(transaction, sandbox);
    return 0;
}

static int record_saved(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                        void *user, pd_error *err)
{
    struct snapshot *snapshot = user;
    operation_record *operation = sandbox->operation;
    snapshot->name = operation->save->name;
    if (snapshot->kind == SNAPSHOT_MANUAL && !snapshot->for_build &&
        snapshots_make_room(transaction, sandbox, snapshot->name, operation->save->move_name, err) <
            0)
        return -1;
    snapshots_publish(transaction, snapshot);
    operation_note_saved(sandbox, snapshot);
    operation->outcome->snapshot = snapshot_describe(snapshot, run->arena);
    if (operation->kind == OPERATION_MOVE)
        return move_record_saved(transaction, run, sandbox, err);

    struct move move = {MOVE_SNAPSHOT, snapshot->id};
    if (operation_holds_vm(operation))
        move = (struct move){MOVE_PAUSE,
                             operation->kind == OPERATION_ROLLBACK ? "rollback" : operation->cause};
    bool has_event = snapshot->kind != SNAPSHOT_ROLLING && snapshot->kind != SNAPSHOT_COMMAND;
    if (has_event && sandboxes_move(transaction, sandbox, &move, err) < 0)
        return -1;
    if (operation->kind == OPERATION_ROLLBACK) {
        operation->step = STEP_PLACE;
        sandboxes_save(transaction, sandbox);
    } else {
        record_end(transaction, sandbox, NULL, run->arena);
    }
    return 0;
}

static int take(struct run *run, struct snapshot *snapshot, pd_error *err)
{
    const struct sandbox *sandbox = &run->sandbox;
    if (sandbox->operation->save->attempts > MAX_SAVE_ATTEMPTS)
        return pd_fail(err, PD_UNAVAILABLE, "the scheduler was interrupted %d times",
                       MAX_SAVE_ATTEMPTS);
    Paddock__Internal__V1__TakeSnapshotRequest request =
        PADDOCK__INTERNAL__V1__TAKE_SNAPSHOT_REQUEST__INIT;
    request.sandbox_id = (char *)sandbox->id;
    request.generation = sandbox->generation;
    request.snapshot_id = (char *)snapshot->id;
    request.disk_only = snapshot->disk_only;
    request.hold = operation_holds_vm(sandbox->operation);
    request.moves = request.hold && move_is_under_way(sandbox);
    pd_rpc_options options = {SAVE_TIMEOUT / US_PER_MS, .still_wanted = run_renew, .user = run};
    Paddock__Internal__V1__TakeSnapshotResponse *response;
    if (workers_call(run->scheduler->workers, worker_of(sandbox), &pd_method_take_snapshot,
                     &options, &request.base, run->arena, &response, err) < 0)
        return -1;
    snapshot->stored_bytes = response->stored_bytes;
    snapshot->stall_us = response->stall_microseconds;
    snapshot_set_platform(snapshot, response->platform, run->arena);
    return 0;
}

/* If this fails, the next inspection of the host finds the VM held. */
static void release(struct run *run)
{
    Paddock__Internal__V1__ReleaseSandboxRequest request =
        PADDOCK__INTERNAL__V1__RELEASE_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)run->sandbox.id;
    request.generation = run->sandbox.generation;
    pd_rpc_options options = {RELEASE_TIMEOUT_MS, .still_wanted = run_renew, .user = run};
    Paddock__Internal__V1__ReleaseSandboxResponse *response;
    pd_error err;
    if (run_renew(run) &&
        workers_call(run->scheduler->workers, worker_of(&run->sandbox), &pd_method_release_sandbox,
                     &options, &request.base, run->arena, &response, &err) < 0)
        pd_log_warn("cannot let sandbox %s run on yet: %s", run->sandbox.id, err.message);
}

static int record_skip(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                       void *user, pd_error *err)
{
    (void)run;
    (void)user;
    (void)err;
    snapshots_abandon_pending(transaction, sandbox->id);
    move_plan_last_save(sandbox->operation);
    sandboxes_save(transaction, sandbox);
    return 0;
}

static int give_up(struct run *run, pd_error *failure, pd_error *err)
{
    /* A move can do without its first snapshot, which only shortens the stop. */
    if (pd_error_is(failure, PD_REASON_QUOTA_EXCEEDED) && move_is_under_way(&run->sandbox) &&
        !move_passes_quota(&run->sandbox))
        return run_commit(run, record_skip, NULL, err);
    if (failure->code == PD_CANCELLED)
        failure->code = PD_UNAVAILABLE;
    pd_error_prefix(failure, "cannot save sandbox %s", run->sandbox.id);
    pd_log_warn("%s", failure->message);
    if (operation_holds_vm(run->sandbox.operation))
        release(run);
    return run_commit(run, record_setback, failure, err);
}

int run_save(struct run *run, pd_error *err)
{
    struct snapshot snapshot;
    if (run_commit(run, record_attempt, &snapshot, err) < 0)
        return -1;
    if (run->lost)
        return 0;
    pd_error failure;
    if (take(run, &snapshot, &failure) < 0)
        return run_goes_on(run) ? give_up(run, &failure, err) : 0;
    const struct sandbox saved = run->sandbox;
    /* After an outage of Postgres the commit may have happened, so only a refusal is final. */
    if (run_commit(run, record_saved, &snapshot, &failure) < 0)
        return failure.code == PD_UNAVAILABLE ? pd_fail_with(err, &failure)
                                              : give_up(run, &failure, err);

    if (!run->lost && run->sandbox.state != SANDBOX_RUNNING &&
        workers_stop_sandbox(run->scheduler->workers, worker_of(&saved), saved.id, saved.generation,
                             &failure) < 0)
        pd_log_warn("the reconciler will stop the VM of sandbox %s: %s", saved.id, failure.message);
    return 0;
}

static int record_released(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                           void *user, pd_error *err)
{
    (void)user;
    (void)err;
    record_end(transaction, sandbox, NULL, run->arena);
    return 0;
}

int run_release(struct run *run, pd_error *err)
{
    release(run);
    return run_commit(run, record_released, NULL, err);
}
