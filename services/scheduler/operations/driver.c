#include "services/scheduler/operations/driver.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/operations/run.h"
#include "services/scheduler/store/outcomes.h"

#define POLL_MS 50

struct commit {
    struct run *run;
    run_work *work;
    void *user;
    struct sandbox sandbox;
    operation_record *operation; /* NULL if the claim is lost */
};

static int attempt_commit(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct commit *commit = user;
    struct run *run = commit->run;
    commit->operation = NULL;
    if (sandboxes_lock(transaction, run->sandbox.id, &commit->sandbox, run->arena, err) < 0)
        return err->code == PD_NOT_FOUND ? 0 : -1;
    if (!pd_text_equal(commit->sandbox.claim, run->claim))
        return 0;
    commit->operation = commit->sandbox.operation;
    commit->sandbox.claim_time = pd_wall_us();
    return commit->work(transaction, run, &commit->sandbox, commit->user, err);
}

int run_commit(struct run *run, run_work *work, void *user, pd_error *err)
{
    struct commit commit = {run, work, user};
    if (pd_db_transact(run->scheduler->db, attempt_commit, &commit, err) < 0)
        return -1;
    run->lost = !commit.operation;
    if (run->lost)
        return 0;
    run->sandbox = commit.sandbox;
    run->ended = commit.sandbox.operation ? NULL : commit.operation;
    relay_notify(run->scheduler->relay);
    return 0;
}

bool run_goes_on(const struct run *run)
{
    return !run->lost && !run->ended && !run->scheduler->stopping;
}

bool run_renew(void *user)
{
    struct run *run = user;
    bool held;
    /* While Postgres is away, nobody else can take the claim either. */
    if (sandboxes_renew_claim(run->scheduler->db, run->sandbox.id, run->claim, &held,
                              &run->heartbeat_time, NULL) == 0)
        run->lost = !held;
    return run_goes_on(run);
}

static int drive(struct run *run, pd_error *err)
{
    static int (*const steps[])(struct run *, pd_error *) = {
        [STEP_SAVE] = run_save,
        [STEP_PLACE] = run_place,
        [STEP_START] = run_start,
        [STEP_RELEASE] = run_release,
    };
    while (run_goes_on(run)) {
        size_t step = (size_t)run->sandbox.operation->step;
        if (step >= PD_COUNT(steps) || !steps[step])
            return pd_fail(err, PD_UNAVAILABLE, "only a newer scheduler knows this operation");
        if (steps[step](run, err) < 0)
            return -1;
    }
    return 0;
}

struct visit {
    struct run run;
    const char *sandbox_id;
    const char *operation_id; /* NULL for whichever it has */
};

/* Sets the run's claim if it takes over, and `ended` if the operation is over. */
static int look_in(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct visit *visit = user;
    struct run *run = &visit->run;
    struct sandbox *sandbox = &run->sandbox;
    run->claim = NULL;
    pd_db_commit_lazily(transaction);
    if (sandboxes_lock(transaction, visit->sandbox_id, sandbox, run->arena, err) < 0)
        return -1;
    if (visit->operation_id &&
        !(sandbox->operation && pd_text_equal(sandbox->operation->id, visit->operation_id))) {
        if (outcomes_find(transaction, visit->operation_id, &run->ended, run->arena, err) < 0)
            return -1;
        return run->ended ? 0
                          : pd_fail(err, PD_UNAVAILABLE, "the call's record is gone; try again");
    }
    if (sandbox->operation && pd_wall_us() - sandbox->claim_time >= CLAIM_LIFETIME) {
        run->claim = sandbox->claim = new_id(run->arena);
        sandbox->claim_time = pd_wall_us();
        sandboxes_save(transaction, sandbox);
    }
    return 0;
}

static int pay_visit(struct visit *visit, pd_error *err)
{
    if (pd_db_transact(visit->run.scheduler->db, look_in, visit, err) < 0)
        return -1;
    return visit->run.claim ? drive(&visit->run, err) : 0;
}

int driver_take_over(struct scheduler *scheduler, const char *sandbox_id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    return pay_visit(&(struct visit){{scheduler, &arena}, sandbox_id}, err);
}

int driver_await(struct scheduler *scheduler, const operation_record *reference,
                 int64_t deadline_ms, operation_record **ended, pd_arena *arena, pd_error *err)
{
    for (; !scheduler->stopping && pd_monotonic_ms() < deadline_ms; pd_sleep_ms(POLL_MS)) {
        pd_autoarena pd_arena scratch = {0};
        struct visit visit = {{scheduler, &scratch}, reference->sandbox_id, reference->id};
        if (pay_visit(&visit, err) < 0)
            return -1;
        if (visit.run.ended) {
            *ended = pd_message_copy(arena, &visit.run.ended->base);
            return 0;
        }
    }
    return pd_fail(err, scheduler->stopping ? PD_UNAVAILABLE : PD_DEADLINE_EXCEEDED,
                   "the work on sandbox %s goes on; repeat the call with the same idempotency key",
                   reference->sandbox_id);
}

int driver_run(struct scheduler *scheduler, const struct sandbox *sandbox, int64_t deadline_ms,
               operation_record **ended, pd_arena *arena, pd_error *err)
{
    struct run run = {scheduler, arena, *sandbox, sandbox->claim};
    if (drive(&run, err) < 0)
        return -1;
    *ended = run.ended;
    return run.ended ? 0
                     : driver_await(scheduler, sandbox->operation, deadline_ms, ended, arena, err);
}
