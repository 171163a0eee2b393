/* The suite `create`. */
#include "cli/bench/settle.h"
#include "cli/bench/suites/suites.h"

static int sample_restore(bench *b, const contender *self, pd_error *err)
{
    return floor_time_start(&b->floor, (floor_vms){1, 1, first_command}, next_sample(self->into),
                            err);
}

static int sample_create(bench *b, series *into, bool pooled, pd_error *err)
{
    Paddock__V1__CreateSandboxResponse *created = NULL;
    if (bench_first_command(b, (sandbox_spec){.skip_pool = !pooled}, next_sample(into), &created,
                            err) < 0)
        return -1;
    if (created->pooled != pooled)
        return pd_fail(err, PD_ABORTED,
                       "a create did not take the path that was being measured; run the benchmark "
                       "while nobody else uses the fleet");
    return 0;
}

static int sample_pooled(bench *b, const contender *self, pd_error *err)
{
    return sample_create(b, self->into, true, err);
}

static int sample_unpooled(bench *b, const contender *self, pd_error *err)
{
    return sample_create(b, self->into, false, err);
}

contender bare_restore(bench *b)
{
    return (contender){sample_restore, report_series(&b->report, "floor", UNIT_MICROSECONDS),
                       .absent = !bench_has_floor(b)};
}

contender unpooled_create(bench *b, const char *name)
{
    return (contender){sample_unpooled, report_series(&b->report, name, UNIT_MICROSECONDS)};
}

int pooled_create(bench *b, const char *name, contender *made, pd_error *err)
{
    bool any_pool;
    if (await_full_pools(b->api, 0, &any_pool, err) < 0)
        return -1;
    if (!any_pool)
        report_note(&b->report, "no host keeps a warm pool");
    *made = (contender){sample_pooled, report_series(&b->report, name, UNIT_MICROSECONDS),
                        .absent = !any_pool};
    return 0;
}

int bench_creates(bench *b, pd_error *err)
{
    enum { FLOOR, POOLED, UNPOOLED, PATH_COUNT };
    report *r = &b->report;
    r->title = "From create to the exit of " FIRST_COMMAND;
    if (!bench_begin(b, err) || bench_delete_all(b, NULL, err) < 0)
        return -1;
    contender paths[PATH_COUNT] = {[FLOOR] = bare_restore(b)};
    if (pooled_create(b, "pooled", &paths[POOLED], err) < 0)
        return -1;
    paths[UNPOOLED] = unpooled_create(b, "unpooled");
    if (bench_take_turns(b, paths, PATH_COUNT, err) < 0)
        return -1;

    const series *floor = paths[FLOOR].into, *pooled = paths[POOLED].into;
    report_row(r, "Create to first command, pooled", RULE_RATIO, pooled, floor, 0.2);
    report_row(r, "Its p99, against its p50", RULE_SPREAD, pooled, NULL, 2);
    report_row(r, "Create to first command, unpooled", RULE_RATIO, paths[UNPOOLED].into, floor,
               1.1);
    return 0;
}
