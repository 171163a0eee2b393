/* A repeated report is not written again, yet the table always ends up with the last one. */
#include "services/scheduler/store/heartbeats.h"
#include "services/scheduler/store/hosts.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

#define autoheartbeats pd_cleanup(heartbeats_done) struct heartbeats

static struct host heard(const char *id, unsigned vcpus, int64_t time)
{
    const char *json = pd_arena_format(&arena, "{'address':'%s:1','vcpus':%u}", id, vcpus);
    return (struct host){id, parse(&paddock__internal__v1__heartbeat__descriptor, json), time};
}

static void assert_recorded(struct heartbeats *heartbeats, struct host first, struct host second)
{
    struct host hosts[] = {first, second}, stored;
    pd_error err;
    assert_ok(heartbeats_record(heartbeats, scheduler.db, (struct host_list){hosts, 2}, &err),
              &err);
    for (size_t i = 0; i < PD_COUNT(hosts); i++) {
        assert_ok(hosts_get(scheduler.db, hosts[i].id, &stored, &arena, &err), &err);
        assert_int_equal(stored.heartbeat_time, hosts[i].heartbeat_time);
        assert_string_equal(plane_json(stored.report), plane_json(hosts[i].report));
    }
}

static void repeats_and_changes_are_both_recorded(void **state)
{
    (void)state;
    autoheartbeats heartbeats = {0};
    assert_recorded(&heartbeats, heard("b", 1, 10), heard("a", 1, 11));
    assert_recorded(&heartbeats, heard("b", 1, 20), heard("a", 1, 21));
    assert_recorded(&heartbeats, heard("b", 2, 30), heard("a", 1, 31));
    assert_recorded(&heartbeats, heard("b", 1, 40), heard("a", 1, 41));
}

static void a_row_that_another_changed_or_removed_is_written_whole(void **state)
{
    (void)state;
    autoheartbeats heartbeats = {0};
    autoheartbeats replica = {0};
    assert_recorded(&heartbeats, heard("a", 1, 10), heard("b", 1, 10));
    assert_recorded(&replica, heard("a", 7, 20), heard("b", 1, 20));
    plane_number("DELETE FROM hosts WHERE id = 'b'");
    assert_recorded(&heartbeats, heard("a", 1, 30), heard("b", 1, 30));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        plane_test(repeats_and_changes_are_both_recorded),
        plane_test(a_row_that_another_changed_or_removed_is_written_whole),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
