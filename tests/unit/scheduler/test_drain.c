/* What a drain decides, and moves that go wrong. The host "two" has room, but never answers. */
#include "common/base/clock.h"
#include "paddock/internal/v1/worker.methods.h"
#include "paddock/v1/hosts.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/policy/drain.h"
#include "services/scheduler/store/sandboxes.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

enum { COUNT = MAX_MOVES + 2 };

static struct sandbox sandboxes[COUNT];

static struct host host_with(const char *id, unsigned room)
{
    host_report *report = parse(&paddock__internal__v1__heartbeat__descriptor,
                                "{'runtime':'qemu-kvm','vcpus':4,'memoryMib':'8192'}");
    return (struct host){id, report, NOW, 8192 - room * DEFAULT_SHAPE.memory_mib};
}

static int fill_host(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT; i++) {
        sandboxes[i] = sandbox_in(SANDBOX_RUNNING);
        sandboxes[i].runtime = "qemu-kvm";
    }
    return 0;
}

/* "h" drains, and one other host has room for so many. */
static struct drain_plan decide(unsigned room, int64_t now)
{
    struct host hosts[] = {host_with("h", COUNT), host_with("other", room)};
    hosts[0].cordoned = hosts[0].draining = true;
    return drain_decide(
        &(struct drain_survey){hosts, "it broke", sandboxes, COUNT, {hosts, 2}, now}, &arena);
}

static void a_few_move_at_once_and_only_where_there_is_room(void **state)
{
    (void)state;
    struct drain_plan plan = decide(COUNT, NOW);
    assert_int_equal(plan.next_count, MAX_MOVES);
    assert_string_equal(plan.obstacle, "");
    plan = decide(2, NOW);
    assert_int_equal(plan.next_count, 2);
    assert_contains(plan.obstacle, sandboxes[2].id);

    operation_begin(&sandboxes[0], OPERATION_MOVE, NOW, &arena)->moved_from = "h";
    assert_int_equal(decide(2, NOW).next_count, 1);
    /* It has left, and does not run yet. */
    sandboxes[0].operation->kind = OPERATION_RESUME;
    sandboxes[0].host_id = "other";
    plan = decide(COUNT, NOW);
    assert_int_equal(plan.remaining, COUNT);
    assert_int_equal(plan.next_count, MAX_MOVES - 1);
    sandboxes[0].operation = NULL;
    assert_int_equal(decide(COUNT, NOW).remaining, COUNT - 1);
}

static void what_cannot_move_holds_up_no_other(void **state)
{
    (void)state;
    assert_contains(decide(COUNT, NOW + HOST_READY_WINDOW).obstacle, "sends no heartbeats");
    operation_note_setback(&sandboxes[1], NOW);
    assert_contains(decide(COUNT, NOW).obstacle, "it broke");
    sandboxes[0].for_build = true;
    sandboxes[2].expire_time = NOW;
    operation_begin(&sandboxes[3], OPERATION_SNAPSHOT, NOW, &arena);
    struct drain_plan plan = decide(COUNT, NOW);
    assert_contains(plan.obstacle, "builds a template");
    assert_int_equal(plan.next_count, 2);
    assert_ptr_equal(plan.next[0], &sandboxes[4]);
}

static void a_refusal_by_the_quota_holds_up_no_move_even_after_the_timeout(void **state)
{
    (void)state;
    operation_note_setback(&sandboxes[0], NOW);
    operation_note_refusal(&sandboxes[0], NOW);
    sandboxes[0].expire_time = NOW;
    assert_ptr_equal(decide(COUNT, NOW).next[0], &sandboxes[0]);

    operation_record *move = operation_begin(&sandboxes[0], OPERATION_MOVE, NOW, &arena);
    operation_plan_save(move, SNAPSHOT_ROLLING, false);
    assert_false(move_passes_quota(&sandboxes[0]));
    move_plan_last_save(move);
    assert_true(move_passes_quota(&sandboxes[0]));
    move_plan_last_save(operation_begin(&sandboxes[1], OPERATION_PAUSE, NOW, &arena));
    assert_false(move_passes_quota(&sandboxes[1]));
}

static struct sandbox reread(const char *id)
{
    struct sandbox sandbox;
    pd_error err;
    assert_ok(sandboxes_get(scheduler.db, id, &sandbox, &arena, &err), &err);
    return sandbox;
}

static struct sandbox on_draining_host(void)
{
    const Paddock__V1__CreateSandboxResponse *created = CALL(create_sandbox, "{'timeout':'3600s'}");
    CALL(cordon_host, "{'hostId':'one'}");
    plane_number("UPDATE hosts SET draining = true");
    return reread(created->sandbox->id);
}

static struct sandbox moved(const struct sandbox *sandbox)
{
    pd_error err;
    assert_ok(background_begin(&scheduler, sandbox, CHORE_MOVE, &err), &err);
    while (plane_number("SELECT count(operation) FROM sandboxes"))
        pd_sleep_ms(10);
    return reread(sandbox->id);
}

static const char *progress(void)
{
    return plane_json(CALL(get_host, "{'hostId':'one'}"));
}

static void with_no_room_at_the_last_moment_it_runs_on_where_it_was(void **state)
{
    (void)state;
    struct sandbox before = on_draining_host(), after = moved(&before);
    assert_string_equal(plane_history(), "StartSandbox TakeSnapshot TakeSnapshot ReleaseSandbox ");
    assert_int_equal(after.state, SANDBOX_RUNNING);
    assert_int_equal(after.generation, before.generation);
    assert_true(after.retry_time >= before.update_time + MOVE_BACKOFF);
    assert_int_equal(plane_number("SELECT count(*) FROM outbox"), 2); /* created, started */
    assert_contains(progress(), "is cordoned");
}

static void if_no_other_host_starts_it_then_it_goes_back_with_its_deadline(void **state)
{
    (void)state;
    struct sandbox before = on_draining_host();
    /* The stand-in's certificate does not name it. */
    plane_number("INSERT INTO hosts (id, report, heartbeat_time) "
                 "SELECT 'two', report, heartbeat_time FROM hosts");
    struct sandbox after = moved(&before);
    assert_string_equal(plane_history(),
                        "StartSandbox TakeSnapshot TakeSnapshot StopSandbox StartSandbox ");
    assert_contains(plane_json(plane_last(&pd_method_take_snapshot)), "'hold':true,'moves':true");
    assert_int_equal(after.state, SANDBOX_RUNNING);
    assert_string_equal(after.host_id, "one");
    assert_int_equal(after.generation, before.generation + 2);
    assert_int_equal(after.expire_time, before.expire_time);
    assert_int_equal(after.timeout_ms, before.timeout_ms);
    assert_true(after.setbacks > 0 && after.retry_time >= before.update_time + MOVE_BACKOFF);
    assert_int_equal(plane_number("SELECT sandbox_count FROM hosts WHERE id = 'two'"), 0);
    assert_int_equal(plane_number("SELECT count(*) FROM hosts WHERE move_failure ~ 'on host two'"),
                     1);
}

static void at_the_storage_quota_it_does_without_its_first_snapshot(void **state)
{
    (void)state;
    struct sandbox before = on_draining_host();
    SCRIPT(take_snapshot, "8 QUOTA_EXCEEDED full");
    assert_contains(REFUSAL(pause_sandbox, "{'sandboxId':'%s'}", before.id), "QUOTA_EXCEEDED");
    before = reread(before.id);
    assert_true(before.retry_time > 0 && before.setbacks == 0);

    /* Should the last one be refused too, the move is put off like any that fails. */
    struct sandbox after = moved(&before);
    assert_string_equal(plane_history(), "StartSandbox TakeSnapshot ReleaseSandbox "
                                         "TakeSnapshot TakeSnapshot ReleaseSandbox ");
    assert_contains(plane_json(plane_last(&pd_method_take_snapshot)), "'hold':true,'moves':true");
    assert_int_equal(after.setbacks, 1);
    assert_int_equal(plane_number("SELECT count(*) FROM snapshots WHERE state = 'pending'"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_few_move_at_once_and_only_where_there_is_room, fill_host,
                                        samples_teardown),
        cmocka_unit_test_setup_teardown(what_cannot_move_holds_up_no_other, fill_host,
                                        samples_teardown),
        cmocka_unit_test_setup_teardown(
            a_refusal_by_the_quota_holds_up_no_move_even_after_the_timeout, fill_host,
            samples_teardown),
        plane_test(at_the_storage_quota_it_does_without_its_first_snapshot),
        plane_test(with_no_room_at_the_last_moment_it_runs_on_where_it_was),
        plane_test(if_no_other_host_starts_it_then_it_goes_back_with_its_deadline),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
