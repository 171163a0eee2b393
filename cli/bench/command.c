/* The command `bench`. */
#include <unistd.h>

#include "cli/bench/floor.h"
#include "cli/bench/report.h"
#include "cli/bench/settle.h"
#include "cli/commands.h"
#include "cli/exec/lease.h"
#include "cli/exec/session.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/message/time.h"

#define PROGRAM "/bin/true"

enum { DEFAULT_SAMPLES = 100, MAX_SAMPLES = 100000 };

typedef struct bench_settings {
    cli_number samples;
} bench_settings;

static const cli_option bench_options[] = {
    {"--samples", "N", CLI_NUMBER, offsetof(bench_settings, samples),
     "How many of each path (default: 100)", .min = 1, .max = MAX_SAMPLES},
    {0},
};

typedef struct bench {
    const cli_call *call;
    client api;
    floor_meter floor;
    int64_t pool_taken_us; /* when a pool last gave a VM, by the fleet's clock */
    bench_results results;
} bench;

static void bench_done(bench *b)
{
    floor_stop(&b->floor);
    client_done(&b->api);
}

/* Creates a sandbox and runs the program in it: the whole of what is timed. */
static int first_command(bench *b, bench_path path, lease *sandbox, pd_error *err)
{
    if (lease_take(sandbox, &b->api, &(sandbox_spec){.skip_pool = path == PATH_UNPOOLED}, err) < 0)
        return -1;
    session_spec spec = {
        .sandbox_id = sandbox->id,
        .command = command_new(&sandbox->arena, (const char *const[]){PROGRAM, NULL}),
        .output = STDERR_FILENO,
        .errors = STDERR_FILENO,
    };
    Paddock__V1__ExitStatus status;
    if (session_run(&b->api, &spec, &status, err) < 0)
        return -1;
    if (status.code != 0)
        return pd_fail(err, PD_INTERNAL, PROGRAM " ended with status %d", status.code);
    return 0;
}

static int sample_fleet(bench *b, bench_path path, int64_t *microseconds, pd_error *err)
{
    cli_autolease lease sandbox = {0};
    int64_t start = pd_monotonic_us();
    if (first_command(b, path, &sandbox, err) < 0)
        return -1;
    *microseconds = pd_monotonic_us() - start;
    if (sandbox.created->pooled != (path == PATH_POOLED))
        return pd_fail(err, PD_ABORTED,
                       "a create did not take the path that was being measured; run the benchmark "
                       "while nobody else uses the fleet");
    if (path == PATH_POOLED)
        b->pool_taken_us = pd_timestamp_us(sandbox.created->sandbox->create_time);
    return 0;
}

static int sample(bench *b, bench_path path, pd_error *err)
{
    series *s = &b->results.paths[path];
    if (await_full_pools(&b->api, b->pool_taken_us, &(bool){false}, err) < 0)
        return -1;
    b->results.disturbed += !await_idle_machine();
    int64_t *result = &s->microseconds[s->count++];
    return path == PATH_FLOOR ? floor_sample(&b->floor, result, err)
                              : sample_fleet(b, path, result, err);
}

static int start_floor(bench *b, const Paddock__V1__Sandbox *sandbox, pd_error *err)
{
    fleet f;
    if (geteuid() != 0 || fleet_open(&f, b->call->state_dir, b->call->arena, NULL) < 0 ||
        !f.exists || !pd_text_equal(fleet_url(&f), b->api.url))
        return pd_fail(err, PD_UNIMPLEMENTED, "it needs root and the local fleet");
    if (floor_start(&b->floor, &f, sandbox, PROGRAM, err) < 0)
        return -1;
    return floor_sample(&b->floor, &(int64_t){0}, err);
}

/* One untimed round, which makes the snapshot and the connections, and finds what can be measured.
 */
static int warm_up(bench *b, pd_error *err)
{
    cli_autolease lease sandbox = {0};
    bool any_pool = false;
    if (await_full_pools(&b->api, 0, &any_pool, err) < 0 ||
        first_command(b, PATH_UNPOOLED, &sandbox, err) < 0)
        return -1;
    b->results.runtime = pd_arena_strdup(b->call->arena, sandbox.created->sandbox->runtime);
    if (!any_pool)
        b->results.paths[PATH_POOLED].skipped = "no host keeps a warm pool";
    if (start_floor(b, sandbox.created->sandbox, err) < 0) {
        if (err->code != PD_UNIMPLEMENTED)
            return -1;
        b->results.paths[PATH_FLOOR].skipped = pd_arena_strdup(b->call->arena, err->message);
    }
    return 0;
}

static int run_bench(cli_call *call, pd_error *err)
{
    const bench_settings *settings = call->settings;
    size_t rounds = settings->samples.given ? settings->samples.value : DEFAULT_SAMPLES;
    pd_cleanup(bench_done) bench b = {.call = call, .results.command = PROGRAM};
    for (bench_path path = 0; path < PATH_COUNT; path++)
        b.results.paths[path].microseconds = pd_arena_array(call->arena, rounds, sizeof(int64_t));
    if (client_open(&b.api, call, err) < 0)
        return -1;
    cli_progress("Warming up");
    if (warm_up(&b, err) < 0)
        return -1;

    cli_progress("Taking %zu samples of each path", rounds);
    for (size_t round = 0; round < rounds; round++) {
        cli_meter("Round %zu of %zu", round + 1, rounds);
        /* The order rotates, so that no path always comes first. */
        for (size_t turn = 0; turn < PATH_COUNT; turn++) {
            bench_path path = (round + turn) % PATH_COUNT;
            if (!b.results.paths[path].skipped && sample(&b, path, err) < 0)
                return -1;
        }
    }
    cli_meter_clear();
    (call->json ? report_json : report_text)(&b.results);
    return 0;
}

const cli_command bench_command = {
    .name = "bench",
    .summary = "Measure the time from create to the first command's exit",
    .details =
        "It takes turns between a create from the warm pool, one without, and the floor: the\n"
        "bare VMM restoring the same snapshot, setting the clock, reseeding and running the\n"
        "same command. It needs the operator's key; the floor needs root and the local fleet.",
    .example = "sudo paddock bench --samples 20",
    .groups = {{bench_options}},
    .settings_size = sizeof(bench_settings),
    .run = run_bench,
};
