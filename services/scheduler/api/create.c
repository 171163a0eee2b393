#include "services/scheduler/api/create.h"

#include "common/base/clock.h"
#include "common/base/random.h"
#include "common/base/reason.h"
#include "services/scheduler/api/call.h"
#include "services/scheduler/auth/grants.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/fleet/inspector.h"
#include "services/scheduler/policy/placement.h"
#include "services/scheduler/policy/reconcile.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/idempotency.h"
#include "services/scheduler/store/sandboxes.h"

#define RETRY_MS 200
/* After a restart of the scheduler or NATS, the next heartbeats are this near. */
#define HEARTBEAT_WAIT_MS 5000
/* Enough to outlast a restart of the worker. */
#define MAX_START_ATTEMPTS 150

struct create {
    struct call call;
    const Paddock__V1__CreateSandboxRequest *request;
    int64_t deadline_ms;
    struct idempotency idempotency;
    struct sandbox wanted;
    struct sandbox sandbox;
};

static int place(pd_db_transaction *transaction, struct create *create, pd_error *err)
{
    struct host_list hosts;
    if (hosts_lock_all(transaction, &hosts, create->call.arena, err) < 0)
        return -1;
    const struct host *host =
        placement_choose(hosts, &create->wanted, create->request->skip_pool, pd_wall_us(), err);
    if (!host)
        return -1;
    create->sandbox = create->wanted;
    create->sandbox.host_id = host->id;
    create->sandbox.host_address = host->report->address;
    create->sandbox.runtime = host->report->runtime;
    return sandboxes_move(transaction, &create->sandbox, &(struct move){MOVE_CREATE}, err);
}

static int admit(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct create *create = user;
    pd_arena *arena = create->call.arena;
    /* The caller learns nothing before step 3, whose commit makes this one durable too. */
    pd_db_commit_lazily(transaction);

    /* The id is all that is recorded; the rest of the result follows from the sandbox's record. */
    Paddock__V1__Sandbox claim = PADDOCK__V1__SANDBOX__INIT;
    bool found;
    if (idempotency_find(transaction, &create->idempotency, &found, &claim.base, arena, err) < 0 ||
        (found && sandboxes_lock(transaction, claim.id, &create->sandbox, arena, err) < 0))
        return -1;
    if (found && !lifecycle_start_failed(&create->sandbox))
        return 0;
    if (found && create->sandbox.state == SANDBOX_FAILED &&
        sandboxes_move(transaction, &create->sandbox,
                       &(struct move){MOVE_DELETE, "a retry of its create replaced it"}, err) < 0)
        return -1;

    if (place(transaction, create, err) < 0)
        return -1;
    claim.id = (char *)create->sandbox.id;
    idempotency_record(transaction, &create->idempotency, &claim.base);
    return 0;
}

static bool may_wait(const struct create *create)
{
    return !create->call.scheduler->stopping && pd_monotonic_ms() < create->deadline_ms;
}

static int admit_once_hosts_report(struct create *create, pd_error *err)
{
    int64_t give_up_ms = pd_monotonic_ms() + HEARTBEAT_WAIT_MS;
    while (pd_db_transact(create->call.scheduler->db, admit, create, err) < 0) {
        bool no_host_ready = err->code == PD_UNAVAILABLE && pd_error_is(err, PD_REASON_NO_CAPACITY);
        if (!no_host_ready || !may_wait(create) || pd_monotonic_ms() >= give_up_ms)
            return -1;
        pd_sleep_ms(RETRY_MS);
    }
    return 0;
}

static Paddock__Internal__V1__StartSandboxRequest *start_request(const struct create *create)
{
    const struct sandbox *sandbox = &create->sandbox;
    pd_arena *arena = create->call.arena;
    Paddock__Internal__V1__StartSandboxRequest *request =
        pd_message_new(arena, &paddock__internal__v1__start_sandbox_request__descriptor);
    request->sandbox_id = (char *)sandbox->id;
    request->tenant_id = (char *)sandbox->tenant_id;
    request->generation = sandbox->generation;
    request->template_ = (char *)sandbox->template;
    request->shape = sandbox_describe(sandbox, arena)->shape;
    request->skip_pool = create->request->skip_pool;
    request_put_environment(create->request, sandbox->id, &request->base, arena);
    return request;
}

static struct worker worker_of(const struct sandbox *sandbox)
{
    return (struct worker){sandbox->host_id, sandbox->host_address};
}

static int record_move(struct create *create, const struct move *move, pd_error *err)
{
    struct scheduler *scheduler = create->call.scheduler;
    if (sandboxes_move_if_unchanged(scheduler->db, &create->sandbox, move, create->call.arena,
                                    err) < 0)
        return -1;
    relay_notify(scheduler->relay);
    return 0;
}

/* The caller never learns the id of a sandbox that did not start, so it is not left for them. */
static int discard(struct create *create, const pd_error *cause, pd_error *err)
{
    if (record_move(create, &(struct move){MOVE_DELETE, cause->message}, err) < 0)
        return -1;
    if (create->sandbox.start_time)
        return 0;
    inspector_request(create->call.scheduler->inspector, worker_of(&create->sandbox), false);
    pd_error_set(err, cause->code, cause->reason, "the sandbox did not start on host %s: %s",
                 create->sandbox.host_id, cause->message);
    return -1;
}

static bool start_is_wanted(void *user)
{
    const struct create *create = user;
    pd_autoarena pd_arena arena = {0};
    struct sandbox current;
    pd_error err;
    if (!may_wait(create))
        return false;
    if (sandboxes_get(create->call.scheduler->db, create->sandbox.id, &current, &arena, &err) < 0)
        return err.code != PD_NOT_FOUND;
    return current.state == SANDBOX_STARTING;
}

/* Succeeds once the sandbox is no longer starting, whoever moved it and wherever to. */
static int drive_start(struct create *create, pd_error *err)
{
    struct scheduler *scheduler = create->call.scheduler;
    struct sandbox *sandbox = &create->sandbox;
    const Paddock__Internal__V1__StartSandboxRequest *request = start_request(create);
    const pd_rpc_options options = {
        .timeout_ms = START_TIMEOUT / US_PER_MS, .still_wanted = start_is_wanted, .user = create};
    for (int attempt = 1;; attempt++) {
        struct move move = {MOVE_START};
        pd_error failure;
        if (workers_start_sandbox(scheduler->workers, worker_of(sandbox), request, &options,
                                  &move.pooled, &failure) == 0)
            return record_move(create, &move, err);
        if (!may_wait(create))
            break;
        if (sandboxes_get(scheduler->db, sandbox->id, sandbox, create->call.arena, err) < 0)
            return -1;
        if (sandbox->state != SANDBOX_STARTING)
            return 0;
        bool worker_away = failure.code == PD_UNAVAILABLE || failure.code == PD_CANCELLED;
        if (!worker_away || attempt == MAX_START_ATTEMPTS)
            return discard(create, &failure, err);
        pd_sleep_ms(RETRY_MS);
    }
    return pd_fail(err, scheduler->stopping ? PD_UNAVAILABLE : PD_DEADLINE_EXCEEDED,
                   "sandbox %s is still starting; repeat the call with the same idempotency key",
                   sandbox->id);
}

static int finish_start(struct create *create, pd_error *err)
{
    const struct sandbox *sandbox = &create->sandbox;
    grants_prepare(create->call.scheduler->grants, sandbox);
    if (drive_start(create, err) < 0) {
        if (pd_error_is(err, PD_REASON_SANDBOX_NOT_FOUND))
            return pd_fail(err, PD_UNAVAILABLE, "the sandbox's record is gone; try again");
        return -1;
    }
    if (sandbox->start_time)
        return 0;
    if (sandbox->state == SANDBOX_DELETED)
        return pd_fail(err, PD_ABORTED, "sandbox %s was deleted while it started", sandbox->id);
    pd_error failure;
    pd_error_set(&failure, PD_ABORTED, "", "%s", sandbox->failure);
    return discard(create, &failure, err);
}

int create_sandbox(pd_rpc_context *context, const Paddock__V1__CreateSandboxRequest *request,
                   Paddock__V1__CreateSandboxResponse *response, pd_error *err)
{
    struct scheduler *scheduler = context->user;
    struct create create = {.request = request, .deadline_ms = context->deadline_ms};
    const struct caller *caller = &create.call.caller;
    scoped_seat struct seat seat = {0};
    if (call_begin(&create.call, context, request, response, err) < 0 ||
        request_check_create(request, &create.wanted, context->arena, err) < 0 ||
        idempotency_init(&create.idempotency, &scheduler->secret, caller, &request->base, err) <
            0 ||
        workers_take_seat(scheduler->workers, caller->tenant_id, &seat, err) < 0)
        return -1;

    char *id = pd_arena_alloc(context->arena, PD_ID_SIZE);
    pd_random_id(id);
    create.wanted.id = id;
    create.wanted.tenant_id = caller->tenant_id;
    if (admit_once_hosts_report(&create, err) < 0 ||
        (create.sandbox.state == SANDBOX_STARTING && finish_start(&create, err) < 0))
        return -1;

    struct sandbox started = lifecycle_as_started(&create.sandbox);
    response->sandbox = sandbox_describe(&started, context->arena);
    response->access_token = secret_access_token(&scheduler->secret, started.id, context->arena);
    response->pooled = started.pooled;
    return 0;
}
