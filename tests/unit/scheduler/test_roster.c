/* Placement on real tables, where a replica's copy of them may be out of date. */
#include <pthread.h>

#include "common/base/reason.h"
#include "paddock/internal/v1/worker.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "services/scheduler/fleet/roster.h"
#include "services/scheduler/policy/request.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

/* Each has room for one. The more there are, the longer a copy serves. */
static void add_hosts(int count)
{
    plane_number("DELETE FROM hosts");
    plane_number(pd_arena_format(
        &arena,
        "INSERT INTO hosts (id, report, heartbeat_time) SELECT 'h' || lpad(n::text, 4, '0'), "
        "'{\"address\":\"h:1\",\"vcpus\":1,\"memoryMib\":512}', now() + interval '1 hour' "
        "FROM generate_series(1, %d) n",
        count));
}

struct booking {
    struct roster *roster;
    struct reservation reservation;
    pd_arena arena;
};

static int book_work(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct booking *booking = user;
    if (roster_reserve(booking->roster, transaction, &booking->reservation, &booking->arena, err) <
        0)
        return -1;
    for (size_t i = 0; i < booking->reservation.count; i++)
        pd_db_queue(transaction,
                    PD_SQL("UPDATE hosts SET memory_used_mib = memory_used_mib + 512 WHERE id = $1",
                           pd_db_text(booking->reservation.berths[i].host_id)));
    return 0;
}

static int book(struct roster *roster, size_t count, pd_error *err)
{
    struct booking booking = {roster, {{DEFAULT_SHAPE}, count}};
    int result = pd_db_transact(scheduler.db, book_work, &booking, err);
    pd_arena_done(&booking.arena);
    return result;
}

static void the_rows_decide_and_not_the_copy(void **state)
{
    (void)state;
    pd_error err;
    add_hosts(2000);
    assert_ok(book(scheduler.roster, 1, &err), &err);
    plane_number("UPDATE hosts SET memory_used_mib = 512 WHERE id <> 'h1999'");
    assert_ok(book(scheduler.roster, 1, &err), &err);
    assert_int_equal(book(scheduler.roster, 1, &err), -1);
    assert_int_equal(err.code, PD_RESOURCE_EXHAUSTED);

    plane_number("UPDATE hosts SET memory_used_mib = 0 WHERE id IN ('h0007', 'h0008')");
    assert_int_equal(book(scheduler.roster, 3, &err), -1);
    assert_contains(err.message, "child 3 of 3: no host has 512 MiB");
    assert_ok(book(scheduler.roster, 2, &err), &err);
    assert_int_equal(plane_number("SELECT count(*) FROM hosts WHERE memory_used_mib <> 512"), 0);

    plane_number("UPDATE hosts SET report = report || '{\"memoryMib\":1024}' WHERE id = 'h0100'");
    assert_ok(book(scheduler.roster, 1, &err), &err);
}

/* Books more than there is room for. Returns the first error that is no refusal, or NULL. */
static void *book_until_full(void *roster)
{
    pd_error err;
    for (size_t turn = 0; turn < 200; turn++)
        if (book(roster, 1 + turn % 3, &err) < 0 && !pd_error_is(&err, PD_REASON_NO_CAPACITY))
            return pd_strdup(err.message);
    return NULL;
}

static void replicas_that_race_fill_each_host_exactly(void **state)
{
    (void)state;
    add_hosts(60);
    struct roster *other = roster_new();
    pthread_t threads[4];
    for (size_t i = 0; i < PD_COUNT(threads); i++)
        pthread_create(&threads[i], NULL, book_until_full, i % 2 ? other : scheduler.roster);
    for (size_t i = 0; i < PD_COUNT(threads); i++) {
        void *failure;
        pthread_join(threads[i], &failure);
        assert_string_equal(failure ? failure : "", "");
    }
    roster_free(other);
    assert_int_equal(plane_number("SELECT count(*) FROM hosts WHERE memory_used_mib = 512"), 60);
}

static void requirements_are_checked_and_kept(void **state)
{
    (void)state;
    static const char *const bad[][2] = {
        {"{'runtime':'kvm'}", "'kvm' is no runtime"},
        {"{'hostLabels':{'zone':''}}", "'zone=' is no host label"},
        {"{'cpuFeatures':['avx 2']}", "'avx 2' is no CPU feature"},
        {"{'hostLabels':{'zone':'a'}}", "NO_MATCHING_HOST"},
    };
    for (size_t i = 0; i < PD_COUNT(bad); i++) {
        assert_contains(REFUSAL(create_sandbox, "{'placement':%s}", bad[i][0]), bad[i][1]);
        assert_contains(REFUSAL(create_sandbox, "{'template':'built','placement':%s}", bad[i][0]),
                        bad[i][1]);
    }
    plane_number("UPDATE hosts SET report = report || '{\"labels\":{\"zone\":\"a\"}}'");
    const Paddock__V1__CreateSandboxResponse *created =
        CALL(create_sandbox, "{'vcpus':3,'placement':{'hostLabels':{'zone':'a'}}}");
    const char *id = created->sandbox->id;
    assert_string_equal(plane_json(created->sandbox->placement), "{'hostLabels':{'zone':'a'}}");
    assert_int_equal(plane_number("SELECT vcpus_used FROM hosts"), 3);
    CALL(pause_sandbox, "{'sandboxId':'%s'}", id);
    assert_int_equal(plane_number("SELECT vcpus_used FROM hosts"), 0);

    plane_number("UPDATE hosts SET report = report - 'labels'");
    assert_contains(REFUSAL(resume_sandbox, "{'sandboxId':'%s'}", id), "NO_MATCHING_HOST");
    assert_contains(REFUSAL(fork_sandbox, "{'sandboxId':'%s'}", id), "NO_MATCHING_HOST");
}

static void no_host_is_asked_to_load_what_it_cannot(void **state)
{
    (void)state;
    SCRIPT(take_snapshot, "{'platform':{'vmmVersion':'7.2.0','cpuFeatures':['avx2']}}");
    const Paddock__V1__CreateSandboxResponse *created = CALL(create_sandbox, "{}");
    const char *id = created->sandbox->id;
    CALL(pause_sandbox, "{'sandboxId':'%s'}", id);
    plane_number(
        "UPDATE hosts SET report = report || '{\"platforms\":[{\"vmmVersion\":\"7.2.0\"}]}'");
    assert_contains(REFUSAL(resume_sandbox, "{'sandboxId':'%s'}", id), "needs a CPU with avx2");
    assert_int_equal(plane_count(&pd_method_start_sandbox), 1);
    CALL(resume_sandbox, "{'sandboxId':'%s','diskOnly':true}", id);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        plane_test(the_rows_decide_and_not_the_copy),
        plane_test(replicas_that_race_fill_each_host_exactly),
        plane_test(requirements_are_checked_and_kept),
        plane_test(no_host_is_asked_to_load_what_it_cannot),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
