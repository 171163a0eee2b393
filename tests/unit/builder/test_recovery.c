/* What becomes of a build when a replica or a host fails it. */
#include "common/base/reason.h"
#include "tests/unit/builder/fixture.h"

static void another_replica_finishes_the_build_of_one_that_stops(void **state)
{
    (void)state;
    const char *id = begin_hanging("web");
    struct builder second;
    replica_start(&second);
    mock.hanging_ends = true;
    builder_stop(&builder);
    await(count("builds WHERE end_time IS NOT NULL AND attempts = 1") == 1);
    builder_stop(&second);
    replica_start(&builder);
    const Build *ended = await_end(id);
    assert_succeeded(ended);
    assert_int_equal(ended->cached_step_count, 1);
    assert_contains(log_of(id, 0), ">hanging\nThe builder is stopping");
}

/* Leaves the rows as a replica does that is killed during its attempt `number`. */
static void die_during(const char *id, int number)
{
    builder_stop(&builder);
    sql("UPDATE builds SET attempts = %d", number);
    sql("INSERT INTO builder_jobs VALUES ('dead', 'red', 'build %s', now() + interval '0.3 s')",
        id);
    replica_start(&builder);
}

static void a_dead_replicas_build_runs_again_but_not_for_ever(void **state)
{
    (void)state;
    const char *id = begin_hanging("web");
    die_during(id, 2);
    await(strstr(log_of(id, 0), "Attempt 3 of 3"));
    die_during(id, 3);
    assert_failed(await_end(id), PD_REASON_BUILD_INTERRUPTED, "interrupted 3 times");
}

static void a_replica_that_was_taken_over_cannot_end_the_build(void **state)
{
    (void)state;
    const char *id = begin_build("web", "'readyCommand': 'fail'");
    await(mock.commands > 0);
    sql("WITH lost AS (DELETE FROM builder_jobs RETURNING key) "
        "INSERT INTO builder_jobs SELECT 'other', 'red', key, now() + interval '1 h' FROM lost");
    await(mock.sandboxes_deleted == mock.sandboxes_made);
    builder_stop(&builder);
    replica_start(&builder);
    assert_int_equal(count("builds WHERE id = '%s' AND end_time IS NULL", id), 1);
    assert_null(strstr(log_of(id, 0), "stopping"));
}

static void a_lost_host_costs_an_attempt(void **state)
{
    (void)state;
    const Build *ended = build("web", STEPS(RUN("say a") "," RUN("drop")));
    assert_failed(ended, PD_REASON_BUILD_INTERRUPTED, "the host is gone");
    assert_int_equal(ended->failure->step, 2);
    assert_int_equal(mock.commands, 1 + 3);
}

static void a_build_waits_for_room_within_its_timeout(void **state)
{
    (void)state;
    mock.is_full = true;
    assert_failed(build("web", "'timeout': '0.2s'"), PD_REASON_BUILD_TIMED_OUT, "0.2 s");
    const char *id = begin_build("web", "");
    await(strstr(log_of(id, 0), "Waiting for a host: every host is full"));
    mock.is_full = false;
    const Build *ended = await_end(id);
    assert_succeeded(ended);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        builder_test(another_replica_finishes_the_build_of_one_that_stops),
        builder_test(a_dead_replicas_build_runs_again_but_not_for_ever),
        builder_test(a_replica_that_was_taken_over_cannot_end_the_build),
        builder_test(a_lost_host_costs_an_attempt),
        builder_test(a_build_waits_for_room_within_its_timeout),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
