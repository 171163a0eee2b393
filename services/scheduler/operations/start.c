/* The steps PLACE and START. */
#include "common/base/clock.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/fleet/refresh.h"
#include "services/scheduler/history/clock.h"
#include "services/scheduler/operations/move.h"
#include "services/scheduler/policy/recovery.h"

#define RETRY_MS 200
/* How long a start waits for its host to come back, if no other can take it. */
#define UNREACHABLE_WAIT_MS 30000

static int record_failed_start(pd_db_transaction *transaction, struct run *run,
                               struct sandbox *sandbox, void *user, pd_error *err)
{
    const pd_error *failure = user;
    const operation_record *operation = sandbox->operation;
    sandbox->has_vm = false;
    sandbox->shape = shape_of(operation->start->previous_shape);
    if (move_is_under_way(sandbox)) /* which strands it, so it is resumed when that can be done */
        move_record_failure(transaction, sandbox, failure);
    if (recovery_note_failed_start(sandbox, failure, run->arena))
        sandboxes_save_recovery(transaction, sandbox);
    /* The caller of a create never learns the id, so no record is left for them to delete. */
    struct move move = {operation->kind == OPERATION_CREATE ? MOVE_DELETE : MOVE_FAIL,
                        pd_arena_strdup(run->arena, failure->message)};
    if (sandbox->state == SANDBOX_STARTING && sandboxes_move(transaction, sandbox, &move, err) < 0)
        return -1;
    record_end(transaction, sandbox, failure, run->arena);
    return 0;
}

static int record_place(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                        void *avoided_host, pd_error *err)
{
    start_plan *plan = sandbox->operation->start;
    if (avoided_host) {
        char **hosts = pd_arena_array(run->arena, plan->n_avoided_hosts + 1, sizeof *hosts);
        for (size_t i = 0; i < plan->n_avoided_hosts; i++)
            hosts[i] = plan->avoided_hosts[i];
        hosts[plan->n_avoided_hosts++] = avoided_host;
        plan->avoided_hosts = hosts;
    }
    if (record_placement_alone(transaction, run->scheduler->roster, sandbox, run->arena, err) < 0)
        return -1;
    sandboxes_save(transaction, sandbox);
    return 0;
}

/* Better back on the draining host than paused. */
static int record_return(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                         void *failure, pd_error *err)
{
    sandbox->operation->start->may_return = true;
    move_record_failure(transaction, sandbox, failure);
    return record_place(transaction, run, sandbox, (void *)sandbox->host_id, err);
}

int run_place(struct run *run, pd_error *err)
{
    pd_error failure;
    if (run_commit(run, record_place, NULL, &failure) == 0)
        return 0;
    return run_commit(run, record_failed_start, &failure, err);
}

static int record_started(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                          void *pooled, pd_error *err)
{
    operation_record *operation = sandbox->operation;
    struct move move = operation_start_move(operation, pd_wall_us());
    if (recovery_note_start(sandbox, &move, run->arena))
        sandboxes_save_recovery(transaction, sandbox);
    if (sandboxes_move(transaction, sandbox, &move, err) < 0)
        return -1;
    if (operation->start->may_return) {
        sandbox->retry_time = pd_wall_us() + MOVE_BACKOFF;
        sandbox->setbacks++;
    }
    if (operation->kind != OPERATION_ROLLBACK)
        sandbox->timeout_ms = operation->start->timeout_ms;
    sandbox->last_snapshot_id = operation->start->snapshot_id;
    sandbox->snapshot_time = history_now(run->scheduler);
    operation->outcome->pooled = *(bool *)pooled;
    record_end(transaction, sandbox, NULL, run->arena);
    return 0;
}

struct attempt {
    struct run *run;
    int64_t begin_time;
};

/* A host that is cut off sends no refusal, so a start from a snapshot does not outwait its
 * heartbeats. */
static bool is_worth_waiting(void *user)
{
    struct attempt *attempt = user;
    struct run *run = attempt->run;
    if (!run_renew(run))
        return false;
    struct host host = {.heartbeat_time = PD_MAX(run->heartbeat_time, attempt->begin_time)};
    return !*run->sandbox.origin_id || host_is_ready(&host, pd_wall_us());
}

static int call_host(struct run *run, bool *pooled, pd_error *err)
{
    const struct sandbox *sandbox = &run->sandbox;
    const start_plan *plan = sandbox->operation->start;
    pd_autoarena pd_arena arena = {0};
    const environment *variables =
        unseal_environment(&run->scheduler->secret, sandbox, &arena, err);
    const policy_record *policy =
        variables ? unseal_policy(&run->scheduler->secret, sandbox, &arena, err) : NULL;
    if (!policy)
        return -1;
    Paddock__Internal__V1__StartSandboxRequest request =
        PADDOCK__INTERNAL__V1__START_SANDBOX_REQUEST__INIT;
    request.sandbox_id = (char *)sandbox->id;
    request.tenant_id = (char *)sandbox->tenant_id;
    request.generation = sandbox->generation;
    request.template_ = (char *)sandbox->template;
    request.shape = plan->shape;
    request.skip_pool = plan->skip_pool;
    request.snapshot_id = (char *)sandbox->origin_id;
    request.disk_only = plan->boot;
    request.volume_mounts = sandbox->makeup->volume_mounts;
    request.n_volume_mounts = sandbox->makeup->n_volume_mounts;
    if (unseal_defaults(&run->scheduler->secret, sandbox, &request.defaults, &arena, err) < 0)
        return -1;
    request_put_environment(variables, PD_STRING_MAP(policy, variables), sandbox->id, &request.base,
                            &arena);

    struct attempt attempt = {run, pd_wall_us()};
    pd_rpc_options options = {START_TIMEOUT / US_PER_MS, .still_wanted = is_worth_waiting,
                              .user = &attempt};
    Paddock__Internal__V1__StartSandboxResponse *response;
    if (workers_call(run->scheduler->workers, worker_of(sandbox), &pd_method_start_sandbox,
                     &options, &request.base, &arena, &response, err) == 0) {
        *pooled = response->pooled;
        return 0;
    }
    if (err->code == PD_CANCELLED)
        pd_error_set(err, PD_UNAVAILABLE, "", "the host does not answer");
    return pd_wrap(err, "the sandbox did not start on host %s", sandbox->host_id);
}

static bool may_go_elsewhere(const struct run *run, const pd_error *failure)
{
    return move_is_under_way(&run->sandbox) || operation_may_start_elsewhere(failure);
}

/* A host that gave no answer may have started the VM all the same. That generation is stale and
 * will be stopped, but its egress is closed first: by its gateway, or else by its short lease. */
static bool go_elsewhere(struct run *run, pd_error *failure)
{
    struct concern concern = {.sandbox_id = run->sandbox.id};
    struct host_list left = {0};
    if (failure->code == PD_UNAVAILABLE &&
        hosts_concerned(run->scheduler->db, &concern, &left, run->arena, NULL) < 0)
        return false;
    if (run_commit(run, record_place, (void *)run->sandbox.host_id, NULL) < 0 &&
        (!move_is_under_way(&run->sandbox) || run_commit(run, record_return, failure, NULL) < 0))
        return false;
    if (left.count > 0 && host_is_ready(left.items, pd_wall_us()))
        refresh_host(run->scheduler, left.items, &concern, NULL);
    return true;
}

int run_start(struct run *run, pd_error *err)
{
    grants_prepare(run->scheduler->grants, &run->sandbox);
    for (int64_t give_up_ms = 0;; pd_sleep_ms(RETRY_MS)) {
        bool pooled;
        pd_error failure;
        if (call_host(run, &pooled, &failure) == 0)
            return run_commit(run, record_started, &pooled, err);
        if (!run_renew(run) || (may_go_elsewhere(run, &failure) && go_elsewhere(run, &failure)))
            return 0;
        give_up_ms = give_up_ms ? give_up_ms : pd_monotonic_ms() + UNREACHABLE_WAIT_MS;
        if (failure.code != PD_UNAVAILABLE || pd_monotonic_ms() >= give_up_ms)
            return run_commit(run, record_failed_start, &failure, err);
    }
}
