#include "tests/unit/scheduler/samples.h"

#define MINUTE (60 * US_PER_SECOND)
#define DAY (24 * US_PER_HOUR)
#define MAX_TAKEN 12000

struct timeline {
    struct retention retention;
    struct sandbox sandbox;
    struct snapshot_list taken, kept;
    int64_t next_review;
};

static struct timeline timeline_new(void)
{
    return (struct timeline){default_retention(),
                             sandbox_in(SANDBOX_RUNNING),
                             {pd_arena_array(&arena, MAX_TAKEN, sizeof(struct snapshot))},
                             {pd_arena_array(&arena, MAX_TAKEN, sizeof(struct snapshot))}};
}

static void review(struct timeline *line, int64_t now)
{
    bool keep[MAX_TAKEN];
    line->next_review = retention_select(&line->retention, &line->sandbox, line->kept, now, keep);
    size_t count = 0;
    for (size_t i = 0; i < line->kept.count; i++)
        if (keep[i])
            line->kept.items[count++] = line->kept.items[i];
    line->kept.count = count;
}

static void take(struct timeline *line, snapshot_kind kind, int64_t now)
{
    struct snapshot snapshot = {
        .id = "x", .kind = kind, .create_time = now, .shape = DEFAULT_SHAPE, .stored_bytes = 10};
    line->taken.items[line->taken.count++] = line->kept.items[line->kept.count++] = snapshot;
    review(line, now);
}

static void eight_days_leave_exactly_the_promised_snapshots(void **state)
{
    (void)state;
    struct timeline line = timeline_new();
    const int64_t midnight = NOW / DAY * DAY;
    const int last = 8 * 24 * 60 - 1;
    for (int minute = 0; minute <= last; minute++)
        take(&line, SNAPSHOT_ROLLING, midnight + minute * MINUTE);

    size_t count = 0;
    for (int minute = 0; minute <= last; minute++) {
        int age = last - minute;
        if (age < 60 || (age < 24 * 60 && age % 60 == 0) || (age < 7 * 24 * 60 && age % 360 == 0))
            assert_int_equal(line.kept.items[count++].create_time, midnight + minute * MINUTE);
    }
    assert_int_equal(line.kept.count, count);
    assert_int_equal(count, 60 + 23 + 24);
}

static void reviews_when_due_agree_with_one_at_the_end(void **state)
{
    (void)state;
    for (uint64_t seed = 1, round = 0; round < 20; round++) {
        struct timeline line = timeline_new();
        int64_t now = NOW;
        for (int i = 0; i < 300; i++) {
            take(&line, next_random(&seed) % 5 ? SNAPSHOT_ROLLING : SNAPSHOT_FORK, now);
            now += 1 + (int64_t)(next_random(&seed) % (US_PER_SECOND << next_random(&seed) % 17));
            if (line.next_review && line.next_review <= now)
                review(&line, now);
        }
        struct timeline whole = line;
        whole.kept = line.taken;
        review(&whole, now);
        assert_int_equal(whole.kept.count, line.kept.count);
        for (size_t i = 0; i < line.kept.count; i++)
            assert_int_equal(whole.kept.items[i].create_time, line.kept.items[i].create_time);
    }
}

static void an_undo_outlasts_the_snapshots_of_its_minute(void **state)
{
    (void)state;
    struct timeline line = timeline_new();
    take(&line, SNAPSHOT_ROLLBACK, NOW);
    take(&line, SNAPSHOT_ROLLING, NOW + 1);
    take(&line, SNAPSHOT_ROLLING, NOW + 2);
    assert_int_equal(line.kept.count, 2);
    assert_int_equal(line.next_review, NOW + US_PER_HOUR);
}

static void the_cap_takes_the_oldest_but_never_the_only_state(void **state)
{
    (void)state;
    struct timeline line = timeline_new();
    line.retention.max_bytes = 35;
    for (int minute = 0; minute < 5; minute++)
        take(&line, SNAPSHOT_ROLLING, NOW + minute * MINUTE);
    assert_int_equal(line.kept.count, 3);
    assert_int_equal(line.kept.items[0].create_time, NOW + 2 * MINUTE);

    line.retention.max_bytes = 1;
    line.sandbox.pause_snapshot_id = line.kept.items[0].id = "pause";
    review(&line, NOW + 400 * DAY);
    assert_int_equal(line.kept.count, 2);
    line.sandbox = sandbox_in(SANDBOX_DELETED);
    review(&line, NOW + 400 * DAY);
    assert_int_equal(line.kept.count, 0);
}

static void what_is_thinned_out_stays_charged(void **state)
{
    (void)state;
    struct timeline line = timeline_new();
    take(&line, SNAPSHOT_ROLLING, NOW - MINUTE);
    for (int i = 0; i < 4; i++)
        take(&line, SNAPSHOT_ROLLING, NOW + i);
    assert_int_equal(line.kept.count, 2);
    assert_int_equal(line.kept.items[1].inherited_bytes, 30);
    line.kept.items[1].stored_bytes = UINT64_C(1) << 40;
    take(&line, SNAPSHOT_ROLLING, NOW + 5);
    assert_int_equal(line.kept.items[1].inherited_bytes, (512 + 10240) * PD_MIB - 10);
    line.retention.max_bytes = PD_MIB;
    review(&line, NOW + 6);
    assert_int_equal(line.kept.count, 1);
}

static void bad_tiers_and_names_are_refused(void **state)
{
    (void)state;
    static const char *const tiers[] = {"", "1m", "1m:", "1h:1m", "10ms:1s", "1s:1d", "1d:366d"};
    for (size_t i = 0; i < PD_COUNT(tiers); i++)
        assert_int_equal(retention_parse_tiers(tiers[i], &(struct retention){0}, NULL), -1);
    assert_int_equal(snapshot_check_name("my_name-2", NULL), 0);
    assert_int_equal(snapshot_check_name("name:v1.2", NULL), 0);
    static const char *const names[] = {"Name", "a.b", ":v1", "a:", "a:b:c", "a:V", "a:default"};
    for (size_t i = 0; i < PD_COUNT(names); i++)
        assert_int_equal(snapshot_check_name(names[i], NULL), -1);
    assert_int_equal(snapshot_check_name(repeated(64), NULL), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_days_leave_exactly_the_promised_snapshots),
        cmocka_unit_test(reviews_when_due_agree_with_one_at_the_end),
        cmocka_unit_test(an_undo_outlasts_the_snapshots_of_its_minute),
        cmocka_unit_test(the_cap_takes_the_oldest_but_never_the_only_state),
        cmocka_unit_test(what_is_thinned_out_stays_charged),
        cmocka_unit_test(bad_tiers_and_names_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, samples_teardown);
}
