/* The suite `filled-fork`. */
#include "cli/bench/suites/workload.h"
#include "cli/bench/volley.h"

enum { FULL_COUNT = 20, FILLED_MIB = 512 };

/* All at once, as a fork starts its children. */
static int time_creates(bench *b, const workload *parent, unsigned count, int64_t *microseconds,
                        pd_error *err)
{
    volley creates = {VOLLEY_CREATE, .count = count, .spec = parent->spec};
    if (bench_settle(b, err) < 0 || volley_fire(b, &creates, err) < 0)
        return -1;
    *microseconds = creates.microseconds;
    return 0;
}

int bench_filled_forks(bench *b, pd_error *err)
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
    const fleet_needs needs = {.memory_mib = (count + 1) * workload_memory_mib(b, FILLED_MIB)};
    if (bench_require(b, needs, err) < 0 || workload_start(b, FILLED_MIB, &parent, err) < 0)
        return -1;

    for (size_t round = 0; round < r->rounds; round++) {
        cli_meter("Round %zu of %zu", round + 1, r->rounds);
        if (workload_change(b, &parent, err) < 0 ||
            bench_fork(b, parent.sandbox->id, count, next_sample(forks), NULL, err) < 0 ||
            bench_delete_all(b, parent.sandbox->id, err) < 0 ||
            time_creates(b, &parent, count, next_sample(creates), err) < 0 ||
            bench_delete_all(b, parent.sandbox->id, err) < 0)
            return -1;
    }
    report_ratio(r, forks, creates, 1.3);
    return 0;
}
