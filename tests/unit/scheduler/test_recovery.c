/* The loss of a host, on real tables. The stand-in host "one" also takes the sandboxes back. */
#include "common/base/clock.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "paddock/internal/v1/directory.methods.h"
#include "paddock/internal/v1/worker.methods.h"
#include "paddock/v1/sandboxes.methods.h"
#include "paddock/v1/snapshots.methods.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/operations/driver.h"
#include "services/scheduler/operations/recovery.h"
#include "services/scheduler/store/leftovers.h"
#include "services/scheduler/store/sandboxes.h"
#include "tests/unit/db/postgres.h"
#include "tests/unit/scheduler/plane.h"

static const char *create(const char *request)
{
    const Paddock__V1__CreateSandboxResponse *made = CALL(create_sandbox, "%s", request);
    return made->sandbox->id;
}

static const char *save(const char *id)
{
    const Paddock__V1__CreateSnapshotResponse *taken =
        CALL(create_snapshot, "{'sandboxId':'%s'}", id);
    return taken->snapshot->id;
}

static struct sandbox record_of(const char *id)
{
    struct sandbox sandbox;
    pd_error err;
    assert_ok(sandboxes_get(scheduler.db, id, &sandbox, &arena, &err), &err);
    return sandbox;
}

static void lose_host(void)
{
    plane_number("UPDATE hosts SET heartbeat_time = now() - interval '1 hour'");
    pd_error err;
    assert_ok(recovery_write_off_host(&scheduler, "one", &err), &err);
}

static void hear_host(void)
{
    plane_number("UPDATE hosts SET heartbeat_time = now() + interval '1 hour'");
}

static struct sandbox drive(const char *id)
{
    pd_error err;
    assert_ok(driver_take_over(&scheduler, id, &err), &err);
    return record_of(id);
}

/* As the reconciler would, once every retry is due. */
static void resume_stranded(void)
{
    plane_number("UPDATE sandboxes SET retry_time = retry_time - interval '1 hour'");
    pd_error err;
    assert_ok(recovery_resume_stranded(&scheduler, &err), &err);
    background_free(scheduler.background);
    scheduler.background = background_new(&scheduler);
}

static const Paddock__V1__Event *last_event(void)
{
    pd_db_rows rows;
    pd_error err;
    Paddock__V1__Event *event;
    size_t length;
    assert_ok(pd_db_run(scheduler.db,
                        PD_SQL_PLAIN("SELECT payload FROM outbox ORDER BY position DESC LIMIT 1"),
                        &arena, &rows, &err),
              &err);
    const void *bytes = pd_db_next_bytes(&rows, &length);
    assert_ok(
        pd_message_decode(&paddock__v1__event__descriptor, bytes, length, &arena, &event, &err),
        &err);
    return event;
}

static const char *last_start_source(void)
{
    const Paddock__Internal__V1__StartSandboxRequest *start = plane_last(&pd_method_start_sandbox);
    return start->snapshot_id;
}

static void a_sandbox_goes_on_from_its_last_snapshot_with_its_deadline(void **state)
{
    (void)state;
    const char *id = create("{'timeout':'7200s'}");
    save(id);
    const char *last = save(id);
    plane_number("UPDATE sandboxes SET snapshot_time = snapshot_time - interval '1 day'");
    struct sandbox before = record_of(id);
    lose_host();
    assert_int_equal(last_event()->type, PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_PAUSED);
    assert_string_equal(last_event()->detail, "host_lost");

    hear_host();
    struct sandbox after = drive(id);
    assert_int_equal(after.state, SANDBOX_RUNNING);
    assert_int_equal(after.generation, before.generation + 1);
    assert_int_equal(after.expire_time, before.expire_time);
    assert_int_equal(after.retry_time, 0);
    assert_string_equal(last_start_source(), last);
    const Paddock__V1__Event *event = last_event();
    const Paddock__V1__Recovery *recovery = event->sandbox->recovery;
    assert_int_equal(event->type, PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_RECOVERED);
    assert_contains(event->detail, " s were lost with the host one");
    assert_int_equal(pd_timestamp_us(recovery->state_time), before.snapshot_time);
    assert_in_range(pd_duration_ms(recovery->lost_time), 24 * US_PER_HOUR / US_PER_MS,
                    (pd_wall_us() - before.snapshot_time) / US_PER_MS);
    const Paddock__Internal__V1__ResolveSandboxResponse *resolved =
        CALL(resolve_sandbox, "{'sandboxId':'%s'}", id);
    assert_int_equal(resolved->lost_generation, before.generation);
    assert_int_equal(resolved->route->generation, after.generation);
}

static void some_sandboxes_fail_and_say_why(void **state)
{
    (void)state;
    const char *ephemeral = create("{'lifecycle':{'ephemeral':true}}");
    const char *unwilling = create("{'lifecycle':{'failOnHostLoss':true}}");
    const char *young = create("{}");
    save(ephemeral);
    save(unwilling);
    lose_host();
    assert_string_equal(record_of(ephemeral).failure,
                        "its host one has stopped answering, and it is ephemeral");
    assert_contains(record_of(unwilling).failure, "it asked not to be recovered");
    assert_contains(record_of(young).failure, "it had no snapshot yet");
}

static void a_host_with_a_lease_keeps_its_sandboxes(void **state)
{
    (void)state;
    const char *id = create("{}");
    save(id);
    int64_t revision = record_of(id).revision;
    pd_error err;
    assert_int_equal(recovery_write_off_host(&scheduler, "one", &err), -1);
    assert_int_equal(err.code, PD_ABORTED);
    assert_int_equal(record_of(id).revision, revision);
}

static void news_of_an_earlier_generation_changes_nothing(void **state)
{
    (void)state;
    const char *id = create("{}");
    struct sandbox seen = record_of(id);
    CALL(pause_sandbox, "{'sandboxId':'%s'}", id);
    CALL(resume_sandbox, "{'sandboxId':'%s'}", id);
    pd_error err;
    assert_ok(recovery_write_off(&scheduler, &seen, "gone", &err), &err);
    assert_int_equal(record_of(id).state, SANDBOX_RUNNING);
}

static void a_snapshot_that_the_old_vm_finishes_late_is_not_accepted(void **state)
{
    (void)state;
    const char *id = create("{}");
    const char *early = save(id);
    plane_interrupt(&pd_method_take_snapshot, lose_host);
    assert_contains(REFUSAL(create_snapshot, "{'sandboxId':'%s'}", id),
                    "goes back to its last snapshot");
    const Paddock__Internal__V1__TakeSnapshotRequest *late = plane_last(&pd_method_take_snapshot);
    assert_string_not_equal(late->snapshot_id, early);
    assert_contains(REFUSAL(get_snapshot, "{'snapshot':'%s'}", late->snapshot_id),
                    "SNAPSHOT_NOT_FOUND");
    hear_host();
    assert_int_equal(drive(id).state, SANDBOX_RUNNING);
    assert_string_equal(last_start_source(), early);
}

static void a_rollback_is_not_undone_and_a_deleted_snapshot_still_serves(void **state)
{
    (void)state;
    const char *id = create("{}");
    const char *early = save(id);
    save(id);
    CALL(rollback_sandbox, "{'sandboxId':'%s','point':{'snapshot':'%s'}}", id, early);
    CALL(delete_snapshot, "{'snapshot':'%s'}", early);
    lose_host();
    struct id_batch unneeded;
    pd_error err;
    assert_ok(leftovers_find_unneeded(scheduler.db, NULL, &unneeded, &arena, &err), &err);
    assert_int_equal(unneeded.count, 0);
    hear_host();
    assert_int_equal(drive(id).state, SANDBOX_RUNNING);
    assert_string_equal(last_start_source(), early);
}

static void it_waits_for_a_host_unless_it_is_told_to_stay_paused(void **state)
{
    (void)state;
    const char *waiting = create("{}"), *staying = create("{}");
    save(waiting);
    save(staying);
    lose_host();
    assert_contains(drive(waiting).recovery->obstacle, "no host");
    assert_int_equal(drive(staying).state, SANDBOX_PAUSED);
    CALL(pause_sandbox, "{'sandboxId':'%s'}", staying);

    hear_host();
    resume_stranded();
    assert_int_equal(record_of(waiting).state, SANDBOX_RUNNING);
    assert_string_equal(record_of(waiting).recovery->obstacle, "");
    assert_int_equal(record_of(staying).state, SANDBOX_PAUSED);
    CALL(resume_sandbox, "{'sandboxId':'%s'}", staying);
    assert_int_equal(last_event()->type, PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_RECOVERED);
}

static void a_damaged_snapshot_is_tried_once(void **state)
{
    (void)state;
    const char *id = create("{}");
    save(id);
    lose_host();
    hear_host();
    SCRIPT(start_sandbox, "15 SNAPSHOT_DAMAGED a chunk is bad");
    assert_contains(drive(id).recovery->obstacle, "a chunk is bad");
    resume_stranded();
    assert_int_equal(plane_count(&pd_method_start_sandbox), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        plane_test(a_sandbox_goes_on_from_its_last_snapshot_with_its_deadline),
        plane_test(some_sandboxes_fail_and_say_why),
        plane_test(a_host_with_a_lease_keeps_its_sandboxes),
        plane_test(news_of_an_earlier_generation_changes_nothing),
        plane_test(a_snapshot_that_the_old_vm_finishes_late_is_not_accepted),
        plane_test(a_rollback_is_not_undone_and_a_deleted_snapshot_still_serves),
        plane_test(it_waits_for_a_host_unless_it_is_told_to_stay_paused),
        plane_test(a_damaged_snapshot_is_tried_once),
    };
    return cmocka_run_group_tests(tests, postgres_setup, postgres_teardown);
}
