/* The suite `command`. */
#include "cli/bench/suites/suites.h"
#include "common/base/clock.h"

/* An emulated guest translates code when it first runs it. */
enum { WARMING_RUNS = 5 };

static int sample_api(bench *b, const contender *self, pd_error *err)
{
    int64_t start = pd_monotonic_us();
    int result = bench_run(b, self->user, first_command, err);
    *next_sample(self->into) = pd_monotonic_us() - start;
    return result;
}

contender later_command(bench *b, const char *name, const char *sandbox_id)
{
    return (contender){sample_api, report_series(&b->report, name, UNIT_MICROSECONDS),
                       (char *)sandbox_id};
}

static int sample_agent(bench *b, const contender *self, pd_error *err)
{
    return floor_run(&b->floor, first_command, next_sample(self->into), NULL, err);
}

static int warm_up(bench *b, const char *sandbox_id, pd_error *err)
{
    if (bench_has_floor(b) && floor_start(&b->floor, &(floor_vms){1, 1}, err) < 0)
        return -1;
    for (int i = 0; i < WARMING_RUNS; i++)
        if (bench_run(b, sandbox_id, first_command, err) < 0 ||
            (bench_has_floor(b) &&
             floor_run(&b->floor, first_command, &(int64_t){0}, NULL, err) < 0))
            return -1;
    return 0;
}

int bench_commands(bench *b, pd_error *err)
{
    report *r = &b->report;
    r->title = "From the call to the exit of " FIRST_COMMAND ", in a guest that has run it before";
    const Paddock__V1__Sandbox *sandbox = bench_begin(b, err);
    if (!sandbox || warm_up(b, sandbox->id, err) < 0)
        return -1;
    contender api = later_command(b, "API", sandbox->id);
    series *agent = report_series(r, "agent", UNIT_MICROSECONDS);
    const contender sides[] = {api, {sample_agent, agent, .absent = !bench_has_floor(b)}};
    if (bench_take_turns(b, sides, PD_COUNT(sides), err) < 0)
        return -1;
    report_row(r, "Command round trip", RULE_RATIO, api.into, agent, 1.15);
    return 0;
}
