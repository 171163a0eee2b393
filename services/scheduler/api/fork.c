/* ForkSandbox: an operation on the parent takes or finds the snapshot; one transaction records all
 * the children in its outcome; and each child starts by an operation of its own. A retry goes on
 * from wherever that got to. */
#include "common/base/clock.h"
#include "common/loop/pool.h"
#include "services/scheduler/api/budgets.h"
#include "services/scheduler/api/lifecycle.h"
#include "services/scheduler/api/operate.h"
#include "services/scheduler/api/proposal.h"
#include "services/scheduler/auth/seal.h"
#include "services/scheduler/fleet/workers.h"
#include "services/scheduler/operations/driver.h"
#include "services/scheduler/policy/scope.h"
#include "services/scheduler/store/outcomes.h"

#define MAX_CHILDREN 100
/* Each host lets only as many of them run as suit its cores. */
#define PARALLEL_STARTS 32

struct child {
    const struct call *call;
    const operation_record *reference;
    struct sandbox sandbox; /* has no id if an earlier call made the child */
    pd_arena arena;
    operation_record *ended;
    pd_error error;
};

struct brood {
    struct call *call;
    operation_record *fork;
    struct child *children;
    size_t count;
};

/* Turns a copy of the parent's record into what its children inherit, if the request narrows that.
 */
static int narrow(pd_db_transaction *transaction, const struct call *call, struct sandbox *parent,
                  pd_error *err)
{
    const Paddock__V1__ForkSandboxRequest *request = call->request;
    if (!request->scope)
        return 0;
    const struct secret *secret = &call->scheduler->secret;
    policy_record *record = unseal_policy(secret, parent, call->arena, err);
    if (!record ||
        !(parent->scope = call_narrow_scope(transaction, call, parent->scope, request->scope, err)))
        return -1;
    scope_strip(parent, record, call->arena);
    seal_policy(secret, parent, record, call->arena);
    if (scope_check_makeup(parent, err) < 0)
        return pd_wrap(err, "a fork has its parent's volumes");
    return 0;
}

/* A child that is yet to be placed. */
static int make_child(const struct call *call, const struct sandbox *parent, struct sandbox *child,
                      pd_error *err)
{
    const Paddock__V1__ForkSandboxRequest *request = call->request;
    *child = sandbox_new(parent->tenant_id, call->arena);
    child->owner = parent->owner;
    sandbox_join_chain(child, parent->chain, call->arena);
    child->scope = parent->scope;
    child->template = parent->template;
    child->labels = parent->labels;
    child->lifecycle = parent->lifecycle;
    child->makeup = parent->makeup;
    child->ports = parent->ports;
    child->environment = parent->environment;
    child->policy = parent->policy;
    child->rule_sets = parent->rule_sets;
    child->parent_sandbox_id = parent->id;
    child->tree_id = parent->tree_id;
    if (request_check_timeout(request->timeout, &child->timeout_ms, err) < 0)
        return -1;
    return request_add_labels(PD_STRING_MAP(request, labels), &child->labels, call->arena, err);
}

static operation_record *plan_snapshot(pd_db_transaction *transaction, struct call *call,
                                       struct sandbox *parent, pd_error *err)
{
    const Paddock__V1__ForkSandboxRequest *request = call->request;
    bool has_point = request->point && request->point->by_case != PADDOCK__V1__POINT__BY__NOT_SET;
    if (call_lock_sandbox(transaction, call, request->sandbox_id,
                          has_point ? DELETED_TOO : LIVE_ONLY, parent, err) < 0 ||
        make_child(call, parent, &(struct sandbox){0}, err) < 0 ||
        budgets_admit(transaction, call, parent, err) < 0 ||
        (!has_point && operation_check_free(parent, err) < 0))
        return NULL;
    struct sandbox trial = *parent;
    if (narrow(transaction, call, &trial, err) < 0)
        return NULL;
    if (!has_point && parent->state == SANDBOX_RUNNING) {
        operation_record *operation =
            operation_begin(parent, OPERATION_SNAPSHOT, pd_wall_us(), call->arena);
        operation_plan_save(operation, SNAPSHOT_FORK, request->disk_only);
        return operation;
    }
    if (!has_point && parent->state != SANDBOX_PAUSED) {
        sandbox_fail_not_running(parent, err);
        return NULL;
    }
    struct snapshot source;
    if (has_point ? operate_lock_point(transaction, call, parent, request->point, &source, err)
                  : snapshots_lock(transaction, parent->tenant_id, parent->pause_snapshot_id,
                                   &source, call->arena, err))
        return NULL;
    operation_record *operation = operation_immediate(parent, call->arena);
    operation->outcome->snapshot = snapshot_describe(&source, call->arena);
    return operation;
}

static int place_children(pd_db_transaction *transaction, struct brood *brood,
                          const struct sandbox *parent, const struct snapshot *source,
                          pd_error *err)
{
    const struct call *call = brood->call;
    const Paddock__V1__ForkSandboxRequest *request = call->request;
    struct sandbox *children[MAX_CHILDREN];
    for (size_t i = 0; i < brood->count; i++) {
        struct sandbox *child = children[i] = &brood->children[i].sandbox;
        if (make_child(call, parent, child, err) < 0)
            return -1;
        child->parent_snapshot_id = source->id;
        child->shape = source->shape;
        operate_plan_restore(operation_begin(child, OPERATION_CHILD, pd_wall_us(), call->arena),
                             source, request->disk_only, call->arena);
    }
    return record_placement(transaction, call->scheduler->roster, children, brood->count, source,
                            call->arena, err);
}

/* Those of a deleted parent may be gone, and without them its policy might allow more. */
static int hold_rule_sets(pd_db_transaction *transaction, const struct call *call,
                          const struct sandbox *parent, pd_error *err)
{
    const policy_record *record = unseal_policy(&call->scheduler->secret, parent, call->arena, err);
    if (!record || proposal_hold_rule_sets(transaction, record->policy, call->arena, err) < 0)
        return pd_wrap(err, "the parent's policy");
    return 0;
}

static int record_children(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct brood *brood = user;
    const struct call *call = brood->call;
    for (size_t i = 0; i < brood->count; i++)
        brood->children[i] = (struct child){call};
    if (outcomes_find(transaction, brood->fork->id, &brood->fork, call->arena, err) < 0)
        return -1;
    pd_assert(brood->fork);
    operation_outcome *outcome = brood->fork->outcome;
    if (outcome->n_children > 0)
        return 0;

    struct sandbox parent;
    struct snapshot source;
    if (sandboxes_peek(transaction, brood->fork->sandbox_id, &parent, call->arena, err) < 0 ||
        hold_rule_sets(transaction, call, &parent, err) < 0 ||
        narrow(transaction, call, &parent, err) < 0 ||
        snapshots_lock(transaction, parent.tenant_id, outcome->snapshot->id, &source, call->arena,
                       err) < 0 ||
        place_children(transaction, brood, &parent, &source, err) < 0)
        return -1;
    outcome->children = pd_arena_array(call->arena, brood->count, sizeof *outcome->children);
    while (outcome->n_children < brood->count) {
        struct sandbox *child = &brood->children[outcome->n_children].sandbox;
        if (sandboxes_move(transaction, child, &(struct move){MOVE_CREATE}, err) < 0)
            return pd_wrap(err, "child %zu of %zu", outcome->n_children + 1, brood->count);
        sandboxes_save(transaction, child);
        outcome->children[outcome->n_children++] =
            operation_reference(child->operation, call->arena);
    }
    outcomes_save(transaction, brood->fork);
    return 0;
}

/* A retry then takes a new snapshot, instead of forking from one that has grown old. */
static int record_refusal(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct brood *brood = user;
    operation_record *fork;
    if (outcomes_find(transaction, brood->fork->id, &fork, brood->call->arena, err) < 0)
        return -1;
    if (fork && fork->outcome->n_children == 0) {
        fork->outcome->code = PD_ABORTED;
        outcomes_save(transaction, fork);
    }
    return 0;
}

static void start_child(void *user)
{
    struct child *child = user;
    const struct call *call = child->call;
    if (child->sandbox.id)
        driver_run(call->scheduler, &child->sandbox, call->deadline_ms, &child->ended,
                   &child->arena, &child->error);
    else
        driver_await(call->scheduler, child->reference, call->deadline_ms, &child->ended,
                     &child->arena, &child->error);
}

static int start_children(struct brood *brood, Paddock__V1__ForkSandboxResponse *response,
                          pd_error *err)
{
    const struct call *call = brood->call;
    pd_pool *pool = pd_pool_new(call->scheduler->loop, PARALLEL_STARTS);
    for (size_t i = 0; i < brood->count; i++) {
        brood->children[i].reference = brood->fork->outcome->children[i];
        pd_pool_submit(pool, start_child, NULL, &brood->children[i]);
    }
    pd_pool_free(pool);

    int result = 0;
    response->children = pd_arena_array(call->arena, brood->count, sizeof *response->children);
    for (struct child *child = brood->children; child < brood->children + brood->count; child++) {
        Paddock__V1__ForkSandboxResponse__Child *entry =
            response->children[response->n_children++] =
                pd_message_new(call->arena, &paddock__v1__fork_sandbox_response__child__descriptor);
        entry->access_token = secret_access_token(&call->scheduler->secret,
                                                  child->reference->sandbox_id, call->arena);
        if (child->ended)
            entry->sandbox = pd_message_copy(call->arena, &child->ended->outcome->sandbox->base);
        else
            result = pd_fail_with(err, &child->error);
        pd_arena_done(&child->arena);
    }
    return result;
}

int fork_sandbox(pd_rpc_context *context, const Paddock__V1__ForkSandboxRequest *request,
                 Paddock__V1__ForkSandboxResponse *response, pd_error *err)
{
    if (request->count > MAX_CHILDREN)
        return pd_fail(err, PD_INVALID_ARGUMENT, "count is %u; a fork makes at most %d children",
                       request->count, MAX_CHILDREN);
    struct call call;
    struct brood brood = {&call, .count = PD_MAX(request->count, 1)};
    scoped_seat struct seat seat = {0};
    if (call_begin(&call, context, request, response, err) < 0 ||
        workers_take_seat(call.scheduler->workers, call.caller.tenant_id, &seat, err) < 0 ||
        operate_find_event(&call, request->sandbox_id, request->point, err) < 0 ||
        !(brood.fork = operate(&call, plan_snapshot, err)))
        return -1;
    brood.children = pd_arena_array(call.arena, brood.count, sizeof *brood.children);
    if (pd_db_transact(call.scheduler->db, record_children, &brood, err) < 0) {
        pd_db_transact(call.scheduler->db, record_refusal, &brood, NULL);
        return -1;
    }
    response->snapshot_id = brood.fork->outcome->snapshot->id;
    return start_children(&brood, response, err);
}
