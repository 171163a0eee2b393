/* What must hold of any life of a sandbox and of any history, tried on random ones. */
#include "services/scheduler/policy/lifecycle.h"
#include "tests/unit/scheduler/samples.h"

enum { LIVES = 2000, MOVES = 40, HISTORIES = 500, MAX_TAKEN = 60 };

static uint64_t seed;

static int64_t below(int64_t bound)
{
    return (int64_t)(next_random(&seed) % (uint64_t)bound);
}

/* What the operations do before they apply a move. */
static struct move prepare_move(struct sandbox *sandbox, int64_t now)
{
    /* A delete is rare, or few lives would get far. */
    struct move move = {below(50) ? below(MOVE_DELETE) : MOVE_DELETE, "why",
                        below(2) ? now + 1 + below(99) : 0};
    if (move.kind == MOVE_PAUSE && sandbox->state == SANDBOX_RUNNING)
        sandbox->pause_snapshot_id = "pause";
    sandbox->has_vm |= sandbox->state == SANDBOX_STARTING || sandbox->state == SANDBOX_RUNNING;
    return move;
}

static void check_state(const struct sandbox *sandbox)
{
    bool is_live = sandbox->state == SANDBOX_STARTING || sandbox->state == SANDBOX_RUNNING;
    assert_true(is_live || !sandbox->has_vm);
    assert_int_equal(sandbox->state == SANDBOX_PAUSED, *sandbox->pause_snapshot_id != '\0');
    assert_int_equal(sandbox->state == SANDBOX_FAILED, *sandbox->failure != '\0');
    assert_true(sandbox->state != SANDBOX_PAUSED || sandbox->expire_time == 0);
}

static void check_move(const struct sandbox *before, const struct sandbox *after,
                       const struct move *move, int64_t now)
{
    check_state(after);
    assert_int_not_equal(before->state, SANDBOX_DELETED);
    assert_true(after->state != SANDBOX_STARTING || before->state == SANDBOX_NONE);
    assert_int_equal(after->revision, before->revision + 1);
    assert_int_equal(after->create_time, move->kind == MOVE_CREATE ? now : before->create_time);
    if (after->state == SANDBOX_RUNNING)
        assert_int_equal(after->expire_time,
                         move->kind == MOVE_SNAPSHOT ? before->expire_time : move->deadline);
    pd_autoarena pd_arena scratch = {0};
    assert_int_equal(lifecycle_event(after, move, &scratch)->sandbox->state, after->state);
}

/* Returns a bit for each kind of move that it made. */
static unsigned live_one_life(void)
{
    struct sandbox sandbox = sandbox_in(SANDBOX_NONE), before;
    unsigned made = 0;
    for (int64_t now = NOW; now < NOW + MOVES; now++) {
        struct move move = prepare_move(&sandbox, now);
        memcpy(&before, &sandbox, sizeof before);
        if (lifecycle_apply(&sandbox, &move, now, NULL) == 0) {
            check_move(&before, &sandbox, &move, now);
            made |= 1U << move.kind;
            continue;
        }
        assert_memory_equal(&before, &sandbox, sizeof before);
        assert_true(move.kind != MOVE_DELETE || sandbox.state == SANDBOX_NONE ||
                    sandbox.state == SANDBOX_DELETED);
    }
    return made;
}

static void any_series_of_moves_leaves_a_sound_record(void **state)
{
    (void)state;
    seed = 1;
    unsigned made = 0;
    for (int i = 0; i < LIVES; i++)
        made |= live_one_life();
    assert_int_equal(made, (2U << MOVE_DELETE) - 1);
}

struct history {
    struct retention retention;
    struct snapshot items[MAX_TAKEN];
    size_t count, pause;
    int64_t now;
};

static struct history random_history(void)
{
    struct history made = {{.tier_count = 1 + below(3), .max_bytes = INT64_MAX},
                           .count = 1 + below(MAX_TAKEN),
                           .now = NOW};
    for (struct tier *tier = made.retention.tiers;
         tier < made.retention.tiers + made.retention.tier_count; tier++) {
        tier->interval = US_PER_SECOND << below(10);
        tier->keep_for = tier->interval * (1 + below(20));
    }
    made.pause = below((int64_t)made.count);
    for (size_t i = 0; i < made.count; i++) {
        made.items[i] = (struct snapshot){.id = i == made.pause ? "pause" : "other",
                                          .kind = below(5) ? SNAPSHOT_ROLLING : SNAPSHOT_FORK,
                                          .create_time = made.now,
                                          .shape = DEFAULT_SHAPE,
                                          .stored_bytes = below(100)};
        made.now += 1 + below(US_PER_SECOND << below(9));
    }
    return made;
}

/* On a copy, since the choice changes the snapshots' sizes. */
static int64_t choose(struct history history, int64_t now, bool keep[MAX_TAKEN])
{
    struct sandbox sandbox = sandbox_in(SANDBOX_PAUSED);
    sandbox.pause_snapshot_id = "pause";
    int64_t next =
        retention_select(&history.retention, &sandbox,
                         (struct snapshot_list){history.items, history.count}, now, keep);
    assert_true(keep[history.count - 1] && keep[history.pause]);
    assert_true(next == 0 || next > now);
    return next;
}

/* The contract in retention.h, said the slow way. */
static bool is_promised(const struct history *history, size_t index)
{
    const struct snapshot *own = &history->items[index];
    int64_t age = history->now - own->create_time, shortest = INT64_MAX;
    if (index == history->count - 1 || index == history->pause)
        return true;
    for (size_t i = 0; i < history->retention.tier_count; i++) {
        const struct tier *tier = &history->retention.tiers[i];
        if (own->create_time / tier->interval != own[1].create_time / tier->interval &&
            age < tier->keep_for)
            return true;
        shortest = PD_MIN(shortest, tier->keep_for);
    }
    return own->kind != SNAPSHOT_ROLLING && age < shortest;
}

static void any_tiers_keep_just_what_they_promise(void **state)
{
    (void)state;
    seed = 2;
    for (int round = 0; round < HISTORIES; round++) {
        const struct history history = random_history();
        bool keep[MAX_TAKEN], later[MAX_TAKEN];
        int64_t next = choose(history, history.now, keep);
        for (size_t i = 0; i < history.count; i++)
            assert_int_equal(keep[i], is_promised(&history, i));
        choose(history, next ? next - 1 : history.now + 400 * (24 * US_PER_HOUR), later);
        assert_memory_equal(keep, later, history.count);
    }
}

static void a_cap_takes_only_from_the_old_end(void **state)
{
    (void)state;
    seed = 3;
    size_t taken = 0;
    for (int round = 0; round < HISTORIES; round++) {
        struct history history = random_history();
        bool uncapped[MAX_TAKEN], capped[MAX_TAKEN], has_kept = false;
        choose(history, history.now, uncapped);
        history.retention.max_bytes = 1 + below(2000);
        choose(history, history.now, capped);
        for (size_t i = 0; i < history.count; i++) {
            assert_true(has_kept ? capped[i] == uncapped[i] : capped[i] <= uncapped[i]);
            has_kept |= capped[i] && i != history.pause;
            taken += capped[i] != uncapped[i];
        }
    }
    assert_true(taken > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_series_of_moves_leaves_a_sound_record),
        cmocka_unit_test(any_tiers_keep_just_what_they_promise),
        cmocka_unit_test(a_cap_takes_only_from_the_old_end),
    };
    return cmocka_run_group_tests(tests, NULL, samples_teardown);
}
