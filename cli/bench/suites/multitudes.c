/* The suites `burst` and `fork`: many starts, each set against as many bare restores. */
#include "cli/bench/machine.h"
#include "cli/bench/suites/suites.h"
#include "cli/bench/volley.h"

enum { FULL_COUNT = 100, FULL_POOL = 10 };

typedef struct multitude {
    unsigned count;
    size_t best_at_once; /* for the bare restores */
    const char *parent_id;
    series *failed, *pooled;
    series *used; /* until each has also run a command */
} multitude;

/* Too few leave cores idle, and too many get in each other's way. */
static int find_best_concurrency(bench *b, multitude *m, pd_error *err)
{
    size_t cores = usable_cores(), tried = 0;
    const size_t candidates[] = {PD_MAX(cores / 2, 1), cores, 2 * cores, 4 * cores, m->count};
    int64_t best_us = INT64_MAX;
    for (size_t i = 0; i < PD_COUNT(candidates); i++) {
        size_t at_once = PD_MIN(candidates[i], m->count);
        int64_t took_us;
        if (at_once <= tried)
            continue;
        tried = at_once;
        cli_meter("Trying the bare VMM with %zu restores at a time", at_once);
        if (bench_settle(b, err) < 0 ||
            floor_time_start(&b->floor, (floor_vms){m->count, at_once}, &took_us, err) < 0)
            return -1;
        m->best_at_once = took_us < best_us ? at_once : m->best_at_once;
        best_us = PD_MIN(best_us, took_us);
    }
    report_note(&b->report, "the bare restores were quickest %zu at a time", m->best_at_once);
    return 0;
}

static int sample_restores(bench *b, const contender *self, pd_error *err)
{
    const multitude *m = self->user;
    return floor_time_start(&b->floor, (floor_vms){m->count, m->best_at_once},
                            next_sample(self->into), err);
}

static int sample_used_restores(bench *b, const contender *self, pd_error *err)
{
    const multitude *m = self->user;
    return floor_time_start(&b->floor, (floor_vms){m->count, m->best_at_once, first_command},
                            next_sample(self->into), err);
}

static series *counted(bench *b, const multitude *m, const char *what)
{
    return report_series(&b->report, pd_arena_format(b->arena, "%u %s", m->count, what),
                         UNIT_MICROSECONDS);
}

static int compare(bench *b, multitude *m, contender ours, const char *row, double limit,
                   pd_error *err)
{
    m->used = counted(b, m, "with a command each");
    const contender sides[] = {
        ours,
        {sample_restores, counted(b, m, "bare restores"), m, !bench_has_floor(b)},
        {sample_used_restores, counted(b, m, "bare with a command each"), m, !bench_has_floor(b)}};
    if ((bench_has_floor(b) && find_best_concurrency(b, m, err) < 0) ||
        bench_take_turns(b, sides, PD_COUNT(sides), err) < 0)
        return -1;
    report_row(&b->report, row, RULE_RATIO, ours.into, sides[1].into, limit);
    report_row(&b->report, "The same, to the last first command", RULE_NONE, m->used, sides[2].into,
               0);
    return 0;
}

/* It also shows that those which were said to run do. */
static volley roll_call(Paddock__V1__Sandbox **sandboxes, size_t count)
{
    return (volley){VOLLEY_NONE, true, count, usable_cores(), .sandboxes = sandboxes};
}

static int sample_creates(bench *b, const contender *self, pd_error *err)
{
    const multitude *m = self->user;
    volley creates = {VOLLEY_CREATE, .count = m->count};
    if (volley_fire(b, &creates, err) < 0 && (!creates.failed || creates.failed == m->count))
        return -1;
    volley commands = roll_call(creates.sandboxes, m->count);
    if (volley_fire(b, &commands, err) < 0 && !commands.failed)
        return -1;
    size_t failed = creates.failed + commands.failed;
    if (failed)
        cli_line(stderr, "paddock: %zu of %u failed, the last with: %s", failed, m->count,
                 err->message);
    *next_sample(self->into) = creates.microseconds;
    *next_sample(m->used) = creates.microseconds + commands.microseconds;
    *next_sample(m->failed) = (int64_t)failed;
    *next_sample(m->pooled) = (int64_t)creates.pooled;
    return bench_delete_all(b, NULL, err);
}

int bench_burst(bench *b, pd_error *err)
{
    report *r = &b->report;
    r->title = "From the first of many creates until all run";
    multitude m = {bench_several(b, FULL_COUNT)};
    const fleet_needs needs = {m.count * DEFAULT_MEMORY_MIB, bench_scaled(b, FULL_POOL)};
    if (bench_require(b, needs, err) < 0 || !bench_begin(b, err) ||
        bench_delete_all(b, NULL, err) < 0)
        return -1;
    contender creates = {sample_creates, counted(b, &m, "creates"), &m};
    m.pooled = report_series(r, "from the pool", UNIT_COUNT);
    m.failed = report_series(r, "failed", UNIT_COUNT);
    const char *row =
        pd_arena_format(b->arena, "%u creates at once, pool of %u", m.count, needs.pool_size);
    if (compare(b, &m, creates, row, 1.15, err) < 0)
        return -1;
    report_row(r, "Those of them that failed, at worst", RULE_WORST, m.failed, NULL, 0);
    return 0;
}

static int sample_fork(bench *b, const contender *self, pd_error *err)
{
    const multitude *m = self->user;
    volley commands =
        roll_call(pd_arena_array(b->arena, m->count, sizeof(Paddock__V1__Sandbox *)), m->count);
    int64_t *forking_us = next_sample(self->into);
    if (bench_run(b, m->parent_id, first_command, err) < 0 ||
        bench_fork(b, m->parent_id, m->count, forking_us, commands.sandboxes, err) < 0 ||
        volley_fire(b, &commands, err) < 0)
        return -1;
    *next_sample(m->used) = *forking_us + commands.microseconds;
    return bench_delete_all(b, m->parent_id, err);
}

int bench_forks(bench *b, pd_error *err)
{
    b->report.title = "From the fork of a running sandbox until all its children run";
    multitude m = {bench_several(b, FULL_COUNT)};
    if (bench_require(b, (fleet_needs){(m.count + 1) * DEFAULT_MEMORY_MIB}, err) < 0)
        return -1;
    const Paddock__V1__Sandbox *parent = bench_begin(b, err);
    /* A host's first snapshot also stores the template. */
    if (!parent || bench_fork(b, parent->id, 1, &(int64_t){0}, NULL, err) < 0 ||
        bench_delete_all(b, parent->id, err) < 0)
        return -1;
    m.parent_id = parent->id;
    contender forks = {sample_fork, counted(b, &m, "forks"), &m};
    return compare(b, &m, forks, pd_arena_format(b->arena, "%u live forks", m.count), 1.2, err);
}
