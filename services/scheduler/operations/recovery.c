#include "services/scheduler/operations/recovery.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/history/clock.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/operations/record.h"
#include "services/scheduler/policy/recovery.h"
#include "services/scheduler/store/hosts.h"

#define BATCH_SIZE 100

struct loss {
    struct scheduler *scheduler;
    const struct sandbox *seen;
    const char *cause;
    bool by_lease;
    const char *fate; /* for the log; NULL if nothing was done */
};

static int set_aside(pd_db_transaction *transaction, const struct loss *loss,
                     struct sandbox *sandbox, const struct snapshot *saved, pd_arena *arena,
                     pd_error *err)
{
    struct snapshot kept = recovery_note_loss(sandbox, saved, history_now(loss->scheduler), arena);
    snapshots_add_pending(transaction, &kept);
    snapshots_publish(transaction, &kept);
    if (sandboxes_move(transaction, sandbox, &(struct move){MOVE_PAUSE, CAUSE_HOST_LOST}, err) < 0)
        return -1;
    if (sandbox->operation) {
        pd_error failure;
        pd_error_set(&failure, PD_ABORTED, "", "sandbox %s goes back to its last snapshot: %s",
                     sandbox->id, loss->cause);
        record_end(transaction, sandbox, &failure, arena);
    }
    recovery_begin_resume(sandbox, pd_wall_us(), arena);
    sandboxes_save(transaction, sandbox);
    sandboxes_save_recovery(transaction, sandbox);
    return 0;
}

static int give_up(pd_db_transaction *transaction, struct loss *loss, struct sandbox *sandbox,
                   pd_arena *arena, pd_error *err)
{
    const struct snapshot *saved;
    if (snapshots_find_data(transaction, recovery_source_id(sandbox), &saved, arena, err) < 0)
        return -1;
    const char *objection = recovery_objection(sandbox, saved);
    loss->fate = objection ? "has failed" : "goes back to its last snapshot";
    if (!objection)
        return set_aside(transaction, loss, sandbox, saved, arena, err);
    struct move move = {MOVE_FAIL, pd_arena_format(arena, "%s, and %s", loss->cause, objection)};
    return record_interruption(transaction, sandbox, &move, arena, err);
}

/* Saving the sandbox has locked its host's row. So a heartbeat is either seen here, or is recorded
 * after this commit, and then earns the old VM no lease. */
static int check_silence(pd_db_transaction *transaction, const struct loss *loss, pd_error *err)
{
    int64_t heartbeat_time;
    if (hosts_heartbeat_time(transaction, loss->seen->host_id, &heartbeat_time, err) < 0)
        return -1;
    if (pd_wall_us() - heartbeat_time < loss->scheduler->settings->lease_ms * US_PER_MS)
        return pd_fail(err, PD_ABORTED, "the lease of host %s has not run out",
                       loss->seen->host_id);
    return 0;
}

static int record_loss(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct loss *loss = user;
    pd_autoarena pd_arena arena = {0};
    struct sandbox sandbox;
    loss->fate = NULL;
    if (sandboxes_lock(transaction, loss->seen->id, &sandbox, &arena, err) < 0)
        return err->code == PD_NOT_FOUND ? 0 : -1;
    if (sandbox.state != SANDBOX_RUNNING || sandbox.generation != loss->seen->generation)
        return 0;
    if (give_up(transaction, loss, &sandbox, &arena, err) < 0)
        return -1;
    return loss->by_lease ? check_silence(transaction, loss, err) : 0;
}

static int write_off(struct loss loss, pd_error *err)
{
    if (pd_db_transact(loss.scheduler->db, record_loss, &loss, err) < 0)
        return -1;
    if (loss.fate)
        pd_log_warn("sandbox %s %s: %s", loss.seen->id, loss.fate, loss.cause);
    relay_notify(loss.scheduler->relay);
    return 0;
}

int recovery_write_off(struct scheduler *scheduler, const struct sandbox *seen, const char *cause,
                       pd_error *err)
{
    return write_off((struct loss){scheduler, seen, cause}, err);
}

int recovery_write_off_host(struct scheduler *scheduler, const char *host_id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct sandbox_list hosted;
    if (sandboxes_on_host(scheduler->db, host_id, &hosted, &arena, err) < 0)
        return -1;
    const char *cause = pd_arena_format(&arena, "its host %s has stopped answering", host_id);
    for (size_t i = 0; i < hosted.count; i++)
        if (write_off((struct loss){scheduler, &hosted.items[i], cause, .by_lease = true}, err) < 0)
            return -1;
    return 0;
}

int recovery_resume_stranded(struct scheduler *scheduler, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct sandbox_list due;
    if (sandboxes_stranded(scheduler->db, pd_wall_us(), BATCH_SIZE, &due, &arena, err) < 0)
        return -1;
    for (size_t i = 0; i < due.count; i++)
        if (background_begin(scheduler, &due.items[i], CHORE_RESUME, err) < 0)
            return -1;
    return 0;
}
