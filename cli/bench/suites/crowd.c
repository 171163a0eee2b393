/* The suite `crowd`. Hundreds of paused sandboxes cannot come and go between two samples, so those
 * without them are taken half before and half after. */
#include "cli/bench/machine.h"
#include "cli/bench/suites/suites.h"
#include "cli/bench/volley.h"

enum { FULL_RUNNING = 20, FULL_PAUSED = 480, BATCH = 4 };
enum { POOLED, UNPOOLED, COMMAND, MEASURE_COUNT };

typedef struct crowd {
    volley running;
    unsigned paused_count;
    Paddock__V1__Sandbox **paused;
    contender alone[MEASURE_COUNT], crowded[MEASURE_COUNT];
} crowd;

static int enter(bench *b, crowd *c, pd_error *err)
{
    if (pooled_create(b, "pooled, alone", &c->alone[POOLED], err) < 0)
        return -1;
    c->alone[UNPOOLED] = unpooled_create(b, "unpooled, alone");
    c->alone[COMMAND] = later_command(b, "command, alone", c->running.sandboxes[0]->id);
    static const char *const names[] = {"pooled, crowded", "unpooled, crowded", "command, crowded"};
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        c->crowded[i] = c->alone[i];
        c->crowded[i].into = report_series(&b->report, names[i], UNIT_MICROSECONDS);
    }
    return 0;
}

static int add_paused(bench *b, crowd *c, pd_error *err)
{
    for (size_t made = 0; made < c->paused_count;) {
        cli_meter("Paused %zu of %u", made, c->paused_count);
        volley creates = {VOLLEY_CREATE, true, PD_MIN(c->paused_count - made, BATCH),
                          .spec.skip_pool = true};
        if (volley_fire(b, &creates, err) < 0 ||
            volley_fire(
                b, &(volley){VOLLEY_PAUSE, .count = creates.count, .sandboxes = creates.sandboxes},
                err) < 0)
            return -1;
        for (size_t i = 0; i < creates.count; i++)
            c->paused[made++] = creates.sandboxes[i];
    }
    return 0;
}

static int remove_paused(bench *b, const crowd *c, pd_error *err)
{
    for (size_t i = 0; i < c->paused_count; i++)
        if (bench_delete(b, c->paused[i]->id, err) < 0)
            return -1;
    return 0;
}

static int take_rounds(bench *b, const contender *measures, size_t rounds, pd_error *err)
{
    b->report.rounds = rounds;
    return bench_take_turns(b, measures, MEASURE_COUNT, err);
}

static int measure(bench *b, crowd *c, pd_error *err)
{
    /* Their rolling snapshots would otherwise fall on the first half alone. */
    enum { CALMING_MS = 45000 };
    size_t rounds = b->report.rounds;
    if (volley_fire(b, &c->running, err) < 0 || enter(b, c, err) < 0 ||
        bench_sleep(b, CALMING_MS, err) < 0 ||
        take_rounds(b, c->alone, (rounds + 1) / 2, err) < 0 || add_paused(b, c, err) < 0 ||
        take_rounds(b, c->crowded, rounds, err) < 0 || remove_paused(b, c, err) < 0)
        return -1;
    return take_rounds(b, c->alone, rounds / 2, err);
}

int bench_crowd(bench *b, pd_error *err)
{
    static const char *const rows[] = {"pooled create", "unpooled create", "command"};
    unsigned running = bench_scaled(b, FULL_RUNNING);
    crowd c = {{VOLLEY_CREATE, true, running, usable_cores(), .spec.skip_pool = true},
               bench_scaled(b, FULL_PAUSED)};
    c.paused = pd_arena_array(b->arena, c.paused_count, sizeof(Paddock__V1__Sandbox *));
    b->report.title = pd_arena_format(
        b->arena, "One host with %u running, with and without %u paused", running, c.paused_count);
    const fleet_needs needs = {(running + BATCH) * DEFAULT_MEMORY_MIB, .one_host = true};
    if (bench_require(b, needs, err) < 0 || measure(b, &c, err) < 0)
        return -1;
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        report_row(&b->report,
                   pd_arena_format(b->arena, "%u running, %u paused: %s", running, c.paused_count,
                                   rows[i]),
                   RULE_RATIO, c.crowded[i].into, c.alone[i].into, 1.2);
    return 0;
}
