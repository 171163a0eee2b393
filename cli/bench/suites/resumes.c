/* The suite `resume`. */
#include "cli/bench/suites/suites.h"
#include "cli/bench/volley.h"

enum { FULL_COUNT = 10, SINGLES_FOR_EACH_ROUND_OF_MANY = 6 };

/* It leaves them paused again. */
static int sample(bench *b, const contender *self, pd_error *err)
{
    volley resumes = *(const volley *)self->user;
    volley pauses = {VOLLEY_PAUSE, .count = resumes.count, .sandboxes = resumes.sandboxes};
    if (volley_fire(b, &resumes, err) < 0)
        return -1;
    *next_sample(self->into) = resumes.microseconds;
    return volley_fire(b, &pauses, err);
}

static int compare_many(bench *b, volley at_once, pd_error *err)
{
    report *r = &b->report;
    volley in_turn = at_once;
    in_turn.at_once = 1;
    const contender sides[] = {
        {sample,
         report_series(r, pd_arena_format(b->arena, "%zu at once", at_once.count),
                       UNIT_MICROSECONDS),
         &at_once},
        {sample,
         report_series(r, pd_arena_format(b->arena, "%zu in turn", at_once.count),
                       UNIT_MICROSECONDS),
         &in_turn},
    };
    r->rounds = PD_MAX(r->rounds / SINGLES_FOR_EACH_ROUND_OF_MANY, 1);
    if (bench_take_turns(b, sides, PD_COUNT(sides), err) < 0)
        return -1;
    report_row(r, pd_arena_format(b->arena, "%zu resumes at once, against in turn", at_once.count),
               RULE_RATIO, sides[0].into, sides[1].into, 1);
    return 0;
}

int bench_resumes(bench *b, pd_error *err)
{
    report *r = &b->report;
    r->title = "From resume to the exit of " FIRST_COMMAND ", on the host that has the snapshot";
    unsigned count = bench_several(b, FULL_COUNT);
    volley creates = {VOLLEY_CREATE, true, count, .spec.skip_pool = true};
    if (bench_require(b, (fleet_needs){count * DEFAULT_MEMORY_MIB, .one_host = true}, err) < 0 ||
        volley_fire(b, &creates, err) < 0 || bench_open_floor(b, creates.sandboxes[0], err) < 0 ||
        volley_fire(b, &(volley){VOLLEY_PAUSE, .count = count, .sandboxes = creates.sandboxes},
                    err) < 0)
        return -1;

    volley one = {VOLLEY_RESUME, true, 1, .sandboxes = creates.sandboxes};
    contender sides[2] = {bare_restore(b)};
    sides[1] = (contender){sample, report_series(r, "resume", UNIT_MICROSECONDS), &one};
    if (bench_take_turns(b, sides, PD_COUNT(sides), err) < 0)
        return -1;
    report_row(r, "Resume to first command", RULE_RATIO, sides[1].into, sides[0].into, 1.1);
    return compare_many(b, (volley){VOLLEY_RESUME, true, count, .sandboxes = creates.sandboxes},
                        err);
}
