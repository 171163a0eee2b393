/* The suite `scale`. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/bench/scale/hosts.h"
#include "cli/bench/scale/load.h"
#include "cli/bench/scale/pgbench.h"
#include "cli/bench/statistics.h"
#include "cli/bench/suites/suites.h"
#include "common/base/clock.h"

enum {
    FULL_HOSTS = 1000,
    SANDBOXES_PER_HOST = 100,
    CREATES_PER_SAMPLE = 3000,
    REFUSALS_PER_SAMPLE = 300,
    PGBENCH_SECONDS = 3,
    FILL_STEP = 1000,
};

struct run {
    bench *b;
    plane plane;
    simulation hosts;
    uint64_t events; /* that all calls so far have caused */
    load_call calls[CREATES_PER_SAMPLE];
};

struct stage {
    size_t hosts;
    series *rate, *latency;
};

static struct stage stage_of(bench *b, size_t hosts)
{
    const char *size = pd_arena_format(b->arena, "%zu sandboxes", hosts * SANDBOXES_PER_HOST);
    series *rate =
        report_series(&b->report, pd_arena_format(b->arena, "creates at %s", size), UNIT_RATE);
    return (struct stage){
        hosts, rate,
        report_series(&b->report, pd_arena_format(b->arena, "p90 at %s", size), UNIT_MICROSECONDS)};
}

/* Work that is put off counts too, so it ends once NATS has the calls' events. */
static int change(struct run *run, load_kind kind, size_t count, pd_error *err)
{
    run->events += kind == LOAD_CREATE ? 2 * count : count;
    if (load_scheduler(&run->plane, kind, run->calls, count, err) < 0)
        return -1;
    return plane_await_events(&run->plane, run->events, err);
}

static int fill(struct run *run, size_t hosts, pd_error *err)
{
    size_t wanted = hosts * SANDBOXES_PER_HOST;
    cli_meter("Starting %zu simulated hosts", hosts);
    if (simulation_grow(&run->hosts, hosts, err) < 0)
        return -1;
    while (run->hosts.sandbox_count < wanted) {
        cli_meter("%zu of %zu sandboxes", run->hosts.sandbox_count, wanted);
        if (change(run, LOAD_CREATE, PD_MIN(wanted - run->hosts.sandbox_count, FILL_STEP), err) < 0)
            return -1;
    }
    return 0;
}

static int64_t p90(const load_call *calls, size_t count)
{
    int64_t times[CREATES_PER_SAMPLE];
    for (size_t i = 0; i < count; i++)
        times[i] = calls[i].microseconds;
    return percentile(times, count, 90);
}

static int sample(struct run *run, const struct stage *stage, pd_error *err)
{
    size_t count = bench_scaled(run->b, CREATES_PER_SAMPLE);
    cli_meter("Sample %zu on %zu hosts", stage->rate->count + 1, stage->hosts);
    int64_t began_us = pd_monotonic_us();
    if (change(run, LOAD_CREATE, count, err) < 0)
        return -1;
    *next_sample(stage->rate) = (int64_t)count * 1000000 / (pd_monotonic_us() - began_us);
    *next_sample(stage->latency) = p90(run->calls, count);
    if (change(run, LOAD_DELETE, count, err) < 0)
        return -1;
    if (run->hosts.sandbox_count != stage->hosts * SANDBOXES_PER_HOST)
        return pd_fail(err, PD_INTERNAL, "the hosts have %zu sandboxes in place of %zu",
                       run->hosts.sandbox_count, stage->hosts * SANDBOXES_PER_HOST);
    return 0;
}

static int sample_refusals(struct run *run, series *latency, pd_error *err)
{
    size_t count = bench_scaled(run->b, REFUSALS_PER_SAMPLE);
    if (load_scheduler(&run->plane, LOAD_REFUSAL, run->calls, count, err) < 0)
        return -1;
    *next_sample(latency) = p90(run->calls, count);
    return 0;
}

static int measure(struct run *run, pd_error *err)
{
    bench *b = run->b;
    report *r = &b->report;
    struct stage small = stage_of(b, bench_scaled(b, FULL_HOSTS / 10));
    struct stage large = stage_of(b, 10 * small.hosts);
    series *refusals = report_series(r, "p90 of refusals", UNIT_MICROSECONDS);
    series *alone = report_series(r, "pgbench, 1 client", UNIT_RATE);
    series *many =
        report_series(r, pd_arena_format(b->arena, "pgbench, %d clients", LOAD_CLIENTS), UNIT_RATE);
    unsigned seconds = bench_scaled(b, PGBENCH_SECONDS);
    r->title = pd_arena_format(
        b->arena,
        "A real scheduler, Postgres and NATS, with %zu and %zu SIMULATED hosts and no VMs",
        small.hosts, large.hosts);

    if (fill(run, small.hosts, err) < 0)
        return -1;
    /* pgbench has its turn while there are few heartbeats to slow it. */
    for (size_t round = 0; round < r->rounds; round++)
        if (sample(run, &small, err) < 0 ||
            pgbench_rate(&run->plane, 1, seconds, next_sample(alone), err) < 0 ||
            pgbench_rate(&run->plane, LOAD_CLIENTS, seconds, next_sample(many), err) < 0)
            return -1;
    if (fill(run, large.hosts, err) < 0)
        return -1;
    for (size_t round = 0; round < r->rounds; round++)
        if (sample(run, &large, err) < 0 || sample_refusals(run, refusals, err) < 0)
            return -1;
    report_ratio(r, small.rate, large.rate, 1.3);
    report_ratio(r, large.latency, small.latency, 1.3);
    report_ratio(r, alone, large.rate, 4);
    report_ratio(r, many, large.rate, 4);
    return 0;
}

int bench_scale(bench *b, pd_error *err)
{
    b->runtime = SIMULATED " hosts";
    b->report.title = "A control plane of its own";
    if (geteuid() != 0) {
        report_note(&b->report, "starting one needs root");
        return 0;
    }
    report_note(&b->report, "the hosts are simulated");
    pd_autofree struct run *run = pd_new(struct run);
    run->b = b;
    run->hosts.plane = &run->plane;
    int result = plane_start(&run->plane, b->arena, err) < 0 ? -1 : measure(run, err);
    simulation_done(&run->hosts);
    plane_stop(&run->plane);
    return result;
}
