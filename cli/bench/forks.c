/* The suite `fork`. */
#include "cli/bench/workload.h"
#include "cli/exec/background.h"
#include "common/base/clock.h"

enum { FULL_COUNT = 20, FILLED_MIB = 512 };

typedef struct batch {
    unsigned waiting;
    pd_error failure;
} batch;

static void on_created(void *user, const pd_error *err)
{
    batch *creates = user;
    creates->waiting--;
    if (err)
        creates->failure = *err;
}

/* All at once, as a fork starts its children. */
static int time_creates(bench *b, const workload *parent, unsigned count, int64_t *microseconds,
                        pd_error *err)
{
    sandbox_spec spec = bench_spec(b, parent->spec);
    Paddock__V1__CreateSandboxRequest request;
    if (describe_create(&spec, b->arena, &request, err) < 0 || bench_settle(b, err) < 0)
        return -1;
    background calls;
    background_init(&calls, b->api);
    batch creates = {.waiting = count};
    int64_t start = pd_monotonic_us();
    for (unsigned i = 0; i < count; i++)
        background_call(&calls, &pd_method_create_sandbox, &request.base, on_created, &creates);
    while (creates.waiting)
        pd_loop_turn(b->api->loop);
    *microseconds = pd_monotonic_us() - start;
    return creates.failure.code ? pd_fail_with(err, &creates.failure) : 0;
}

static int time_fork(bench *b, const workload *parent, unsigned count, int64_t *microseconds,
                     pd_error *err)
{
    Paddock__V1__ForkSandboxRequest request = PADDOCK__V1__FORK_SANDBOX_REQUEST__INIT;
    request.sandbox_id = parent->sandbox->id;
    request.count = count;
    request.timeout = optional_duration(b->arena, bench_spec(b, parent->spec).timeout);
    if (workload_change(b, parent, err) < 0)
        return -1;
    Paddock__V1__ForkSandboxResponse *response = NULL;
    int64_t start = pd_monotonic_us();
    if (client_call(b->api, &pd_method_fork_sandbox, &request.base, b->arena, &response, err) < 0)
        return -1;
    *microseconds = pd_monotonic_us() - start;
    for (size_t i = 0; i < response->n_children; i++) {
        const Paddock__V1__Sandbox *child = response->children[i]->sandbox;
        if (child && child->state != PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING)
            return pd_fail(err, PD_INTERNAL, "a child did not start: %s", child->failure);
    }
    return 0;
}

int bench_forks(bench *b, pd_error *err)
{
    report *r = &b->report;
    unsigned count = PD_MAX(bench_scaled(b, FULL_COUNT), 2);
    r->title =
        "Until all run: forks, with their parent's snapshot, and unpooled creates of its shape";
    series *forks =
        report_series(r, pd_arena_format(b->arena, "%u forks", count), UNIT_MICROSECONDS);
    series *creates =
        report_series(r, pd_arena_format(b->arena, "%u creates", count), UNIT_MICROSECONDS);
    workload parent;
    if (workload_start(b, FILLED_MIB, &parent, err) < 0)
        return -1;

    for (size_t round = 0; round < r->rounds; round++) {
        cli_meter("Round %zu of %zu", round + 1, r->rounds);
        if (time_fork(b, &parent, count, next_sample(forks), err) < 0 ||
            bench_delete_all(b, parent.sandbox->id, err) < 0 ||
            time_creates(b, &parent, count, next_sample(creates), err) < 0 ||
            bench_delete_all(b, parent.sandbox->id, err) < 0)
            return -1;
    }
    report_ratio(r, forks, creates, 1.3);
    return 0;
}
