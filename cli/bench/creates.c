/* The suite `create`. */
#include "cli/bench/bench.h"
#include "cli/bench/settle.h"

typedef enum path { FLOOR, POOLED, UNPOOLED, PATH_COUNT } path;

static int sample(bench *b, path taken, series *s, pd_error *err)
{
    if (bench_settle(b, err) < 0)
        return -1;
    if (taken == FLOOR)
        return floor_sample(&b->floor, next_sample(s), err);
    Paddock__V1__CreateSandboxResponse *created = NULL;
    if (bench_first_command(b, (sandbox_spec){.skip_pool = taken == UNPOOLED}, next_sample(s),
                            &created, err) < 0)
        return -1;
    if (created->pooled != (taken == POOLED))
        return pd_fail(err, PD_ABORTED,
                       "a create did not take the path that was being measured; run the benchmark "
                       "while nobody else uses the fleet");
    return 0;
}

/* One untimed round, which makes the snapshot and the connections. */
static int warm_up(bench *b, bool possible[PATH_COUNT], pd_error *err)
{
    Paddock__V1__CreateSandboxResponse *created = NULL;
    if (await_full_pools(b->api, 0, &possible[POOLED], err) < 0 ||
        bench_first_command(b, (sandbox_spec){.skip_pool = true}, &(int64_t){0}, &created, err) <
            0 ||
        bench_start_floor(b, created->sandbox, FLOOR_RESTORE, (const char *[]){FIRST_COMMAND, NULL},
                          err) < 0)
        return -1;
    if (!possible[POOLED])
        report_note(&b->report, "no host keeps a warm pool");
    possible[FLOOR] = b->floor.pid != 0;
    possible[UNPOOLED] = true;
    return 0;
}

int bench_creates(bench *b, pd_error *err)
{
    static const char *const names[PATH_COUNT] = {"floor", "pooled", "unpooled"};
    report *r = &b->report;
    r->title = "From create to the exit of " FIRST_COMMAND;
    series *paths[PATH_COUNT];
    for (path each = 0; each < PATH_COUNT; each++)
        paths[each] = report_series(r, names[each], UNIT_MICROSECONDS);
    bool possible[PATH_COUNT];
    if (warm_up(b, possible, err) < 0)
        return -1;

    for (size_t round = 0; round < r->rounds; round++) {
        cli_meter("Round %zu of %zu", round + 1, r->rounds);
        /* The order rotates, so that no path always comes first. */
        for (size_t turn = 0; turn < PATH_COUNT; turn++) {
            path taken = (round + turn) % PATH_COUNT;
            if (possible[taken] && sample(b, taken, paths[taken], err) < 0)
                return -1;
        }
    }
    report_ratio(r, paths[POOLED], paths[FLOOR], 0.5);
    report_ratio(r, paths[UNPOOLED], paths[FLOOR], 1.3);
    return 0;
}
