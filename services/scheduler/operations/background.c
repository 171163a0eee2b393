#include "services/scheduler/operations/background.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/loop/pool.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/operations/driver.h"
#include "services/scheduler/operations/record.h"
#include "services/scheduler/policy/drain.h"
#include "services/scheduler/policy/recovery.h"

#define MAX_THREADS 32

struct background {
    struct scheduler *scheduler;
    pd_pool *pool;
    pd_monitor monitor;
    pd_map waiting; /* the jobs that have no thread yet, by sandbox id */
};

struct job {
    struct background *background;
    char *sandbox_id;
};

struct background *background_new(struct scheduler *scheduler)
{
    struct background *background = pd_new(struct background);
    background->scheduler = scheduler;
    background->pool = pd_pool_new(scheduler->loop, MAX_THREADS);
    pd_monitor_init(&background->monitor);
    return background;
}

void background_free(struct background *background)
{
    if (!background)
        return;
    pd_pool_free(background->pool);
    pd_monitor_done(&background->monitor);
    free(background);
}

static void leave_queue(const struct job *job)
{
    PD_LOCK(&job->background->monitor);
    pd_map_remove(&job->background->waiting, job->sandbox_id);
}

static void work(void *user)
{
    pd_autofree struct job *job = user;
    struct scheduler *scheduler = job->background->scheduler;
    leave_queue(job);
    pd_error err;
    if (!scheduler->stopping && driver_take_over(scheduler, job->sandbox_id, &err) < 0)
        pd_log_warn("the work on sandbox %s is held up: %s", job->sandbox_id, err.message);
    free(job->sandbox_id);
}

static void submit(struct background *background, const char *sandbox_id)
{
    PD_LOCK(&background->monitor);
    if (pd_map_get(&background->waiting, sandbox_id))
        return;
    struct job *job = pd_new(struct job);
    *job = (struct job){background, pd_strdup(sandbox_id)};
    pd_map_put(&background->waiting, sandbox_id, job);
    pd_pool_submit(background->pool, work, NULL, job);
}

static void begin_chore(struct sandbox *sandbox, enum chore chore, pd_arena *arena)
{
    static const struct {
        operation_kind kind;
        snapshot_kind saves;
        char *cause;
    } chores[] = {
        [CHORE_ROLLING_SNAPSHOT] = {OPERATION_SNAPSHOT, SNAPSHOT_ROLLING, ""},
        [CHORE_IDLE_PAUSE] = {OPERATION_PAUSE, SNAPSHOT_PAUSE, "idle"},
        [CHORE_TIMEOUT_PAUSE] = {OPERATION_PAUSE, SNAPSHOT_PAUSE, "timeout"},
        [CHORE_BUDGET_PAUSE] = {OPERATION_PAUSE, SNAPSHOT_PAUSE, "budget"},
        [CHORE_RELEASE] = {OPERATION_RELEASE, .cause = ""},
        [CHORE_MOVE] = {OPERATION_MOVE, SNAPSHOT_ROLLING, "drain"},
    };
    /* Its claim starts out lapsed, so that the first free thread of any replica takes it. */
    operation_record *operation = operation_begin(sandbox, chores[chore].kind, 0, arena);
    operation->awaited = false;
    operation->cause = chores[chore].cause;
    if (chores[chore].saves)
        operation_plan_save(operation, chores[chore].saves,
                            chore == CHORE_TIMEOUT_PAUSE &&
                                sandbox->lifecycle->on_timeout ==
                                    PADDOCK__V1__TIMEOUT_ACTION__TIMEOUT_ACTION_PAUSE_DISK_ONLY);
    if (chore == CHORE_MOVE)
        operation->moved_from = (char *)sandbox->host_id;
    if (chore == CHORE_MOVE && sandbox->lifecycle->ephemeral)
        move_plan_last_save(operation);
}

struct change {
    const struct sandbox *seen;
    const struct move *move; /* NULL for a chore */
    enum chore chore;
};

static int change_if_as_seen(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct change *change = user;
    pd_autoarena pd_arena arena = {0};
    struct sandbox sandbox;
    if (sandboxes_lock(transaction, change->seen->id, &sandbox, &arena, err) < 0)
        return err->code == PD_NOT_FOUND ? 0 : -1;
    if (sandbox.revision != change->seen->revision)
        return 0;
    if (change->move)
        return record_interruption(transaction, &sandbox, change->move, &arena, err);
    pd_db_commit_lazily(transaction);
    if (change->chore == CHORE_RESUME)
        recovery_begin_resume(&sandbox, pd_wall_us(), &arena);
    else
        begin_chore(&sandbox, change->chore, &arena);
    sandboxes_save(transaction, &sandbox);
    return 0;
}

int background_begin(struct scheduler *scheduler, const struct sandbox *seen, enum chore chore,
                     pd_error *err)
{
    if (pd_db_transact(scheduler->db, change_if_as_seen, &(struct change){seen, NULL, chore}, err) <
        0)
        return -1;
    submit(scheduler->background, seen->id);
    return 0;
}

int background_interrupt(struct scheduler *scheduler, const struct sandbox *seen,
                         const struct move *move, pd_error *err)
{
    if (pd_db_transact(scheduler->db, change_if_as_seen, &(struct change){seen, move}, err) < 0)
        return -1;
    relay_notify(scheduler->relay);
    return 0;
}

int background_take_over(struct scheduler *scheduler, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows ids;
    if (sandboxes_unattended_ids(scheduler->db, pd_wall_us() - CLAIM_LIFETIME, &ids, &arena, err) <
        0)
        return -1;
    for (size_t i = 0; i < ids.count; i++)
        submit(scheduler->background, pd_db_next_text(&ids));
    return 0;
}
