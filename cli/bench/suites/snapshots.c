/* The suite `snapshot`. */
#include "cli/bench/suites/workload.h"

enum { SMALL, LARGE, SIZE_COUNT, MAX_STORED_MIB = 24 };

typedef struct subject {
    workload load;
    series *stall;
    series *stored;
} subject;

static int prepare(bench *b, unsigned full_mib, subject *s, pd_error *err)
{
    if (workload_start(b, full_mib, &s->load, err) < 0)
        return -1;
    unsigned mib = s->load.filled_mib;
    s->stall = report_series(&b->report, pd_arena_format(b->arena, "stall at %u MiB", mib),
                             UNIT_MICROSECONDS);
    s->stored =
        report_series(&b->report, pd_arena_format(b->arena, "stored at %u MiB", mib), UNIT_BYTES);
    return 0;
}

static int prepare_floor(bench *b, const workload *model, pd_error *err)
{
    if (bench_open_floor(b, model->sandbox, err) < 0)
        return -1;
    if (!bench_has_floor(b))
        return 0;
    if (floor_start(&b->floor, &(floor_vms){1, 1, model->start}, err) < 0)
        return -1;
    return floor_save(&b->floor, &(int64_t){0}, err);
}

static int sample(bench *b, subject *s, pd_error *err)
{
    Paddock__V1__Snapshot *snapshot = NULL;
    if (workload_snapshot(b, &s->load, &snapshot, err) < 0)
        return -1;
    *next_sample(s->stall) = (int64_t)snapshot->stall_microseconds;
    *next_sample(s->stored) = (int64_t)snapshot->stored_bytes;
    return 0;
}

int bench_snapshots(bench *b, pd_error *err)
{
    report *r = &b->report;
    r->title = "A snapshot after scattered changes to filled memory, from the third in a row on";
    subject sizes[SIZE_COUNT];
    const workload *small = &sizes[SMALL].load;
    if (prepare(b, 512, &sizes[SMALL], err) < 0 || prepare(b, 4096, &sizes[LARGE], err) < 0 ||
        prepare_floor(b, small, err) < 0)
        return -1;
    series *full_save = report_series(
        r, pd_arena_format(b->arena, "full save at %u MiB", small->filled_mib), UNIT_MICROSECONDS);

    for (size_t round = 0; round < r->rounds; round++) {
        cli_meter("Round %zu of %zu", round + 1, r->rounds);
        if (sample(b, &sizes[SMALL], err) < 0 || sample(b, &sizes[LARGE], err) < 0)
            return -1;
        if (bench_has_floor(b) &&
            (bench_settle(b, err) < 0 || floor_save(&b->floor, next_sample(full_save), err) < 0))
            return -1;
    }
    report_row(r, pd_arena_format(b->arena, "Snapshot stall, %u MiB filled", small->filled_mib),
               RULE_RATIO, sizes[SMALL].stall, full_save, 0.03);
    report_ratio(r, sizes[LARGE].stall, sizes[SMALL].stall, 2);
    for (const subject *s = sizes; s < sizes + SIZE_COUNT; s++)
        report_ceiling(r, pd_arena_format(b->arena, "most MiB %s", s->stored->name), s->stored,
                       PD_MIB, MAX_STORED_MIB);
    return 0;
}
