#include "common/base/reason.h"
#include "common/message/time.h"
#include "services/scheduler/policy/operation.h"
#include "services/scheduler/policy/reconcile.h"
#include "tests/unit/scheduler/samples.h"

#define SECONDS(count) (NOW + (count)*US_PER_SECOND)

static void apply(struct sandbox *sandbox, struct move move, int64_t now)
{
    pd_error err;
    assert_ok(lifecycle_apply(sandbox, &move, now, &err), &err);
}

static const Paddock__V1__Lifecycle *lifecycle_of(const char *json)
{
    return parse(&paddock__v1__lifecycle__descriptor, json);
}

static enum remedy decide(const char *host_id, const struct sandbox *record, const hosted_vm *vm,
                          int64_t now, const char **cause)
{
    struct retention retention = default_retention();
    return reconcile_decide(&(struct circumstances){host_id, &retention, now, now}, record, vm,
                            cause);
}

static void every_move_from_every_state(void **state)
{
    (void)state;
    /* The first letter of the state after each move, in the order of enum move_kind. */
    static const char *const outcomes[] = {
        [SANDBOX_STARTING] = "-r------fd", [SANDBOX_RUNNING] = "--rrp---fd",
        [SANDBOX_PAUSED] = "---p-rrr-d",   [SANDBOX_FAILED] = "-------r-d",
        [SANDBOX_DELETED] = "----------",
    };
    for (sandbox_state from = SANDBOX_STARTING; from <= SANDBOX_PAUSED; from++) {
        assert_int_equal(sandbox_state_named(sandbox_state_name(from)), from);
        for (enum move_kind kind = MOVE_CREATE; kind <= MOVE_DELETE; kind++) {
            struct sandbox sandbox = sandbox_in(from);
            pd_error err;
            bool moved = lifecycle_apply(&sandbox, &(struct move){kind, "why"}, NOW, &err) == 0;
            assert_int_equal(moved, outcomes[from][kind] != '-');
            assert_int_equal(*sandbox_state_name(sandbox.state),
                             moved ? outcomes[from][kind] : *sandbox_state_name(from));
            assert_int_equal(sandbox.revision, moved);
            if (!moved)
                assert_string_equal(err.reason, from == SANDBOX_DELETED
                                                    ? PD_REASON_SANDBOX_NOT_FOUND
                                                    : PD_REASON_SANDBOX_NOT_RUNNING);
        }
    }
}

static void a_slow_start_does_not_use_up_the_timeout(void **state)
{
    (void)state;
    struct sandbox sandbox = sandbox_in(SANDBOX_NONE);
    sandbox.timeout_ms = 15000;
    sandbox.lifecycle = lifecycle_of("{'onTimeout':'TIMEOUT_ACTION_DELETE'}");
    apply(&sandbox, (struct move){MOVE_CREATE}, NOW);
    const operation_record *create = operation_begin(&sandbox, OPERATION_CREATE, NOW, &arena);
    assert_false(sandbox_is_gone(&sandbox, SECONDS(60)));
    apply(&sandbox, operation_start_move(create, SECONDS(60)), SECONDS(60));
    sandbox.operation = NULL;
    assert_false(sandbox_is_gone(&sandbox, SECONDS(75) - 1));
    assert_true(sandbox_is_gone(&sandbox, SECONDS(75)));
    sandbox.lifecycle = lifecycle_of("{}");
    assert_false(sandbox_is_gone(&sandbox, SECONDS(75)));
    apply(&sandbox, (struct move){MOVE_PAUSE}, SECONDS(75));
    assert_int_equal(sandbox.expire_time, 0);
    assert_false(sandbox.has_vm);
}

static void a_timeout_waits_for_a_pause_but_not_for_a_rolling_snapshot(void **state)
{
    (void)state;
    struct sandbox sandbox = sandbox_in(SANDBOX_RUNNING);
    sandbox.lifecycle = lifecycle_of("{'onTimeout':'TIMEOUT_ACTION_DELETE'}");
    sandbox.expire_time = NOW;
    operation_record *operation = operation_begin(&sandbox, OPERATION_SNAPSHOT, NOW, &arena);
    assert_false(sandbox_is_gone(&sandbox, NOW));
    operation->awaited = false;
    assert_true(sandbox_is_gone(&sandbox, NOW));
    operation->kind = OPERATION_PAUSE;
    assert_false(sandbox_is_gone(&sandbox, NOW));
}

static void a_rollback_keeps_a_deadline_that_was_set_meanwhile(void **state)
{
    (void)state;
    const int64_t deadlines[] = {SECONDS(900), 0};
    for (size_t i = 0; i < PD_COUNT(deadlines); i++) {
        struct sandbox sandbox = sandbox_in(SANDBOX_RUNNING);
        sandbox.timeout_ms = 5000;
        operation_record *rollback = operation_begin(&sandbox, OPERATION_ROLLBACK, NOW, &arena);
        rollback->start->deadline = SECONDS(5);
        apply(&sandbox, (struct move){MOVE_SET_DEADLINE, .deadline = deadlines[i]}, NOW);
        operation_note_saved(&sandbox, &(struct snapshot){.id = "undo"});
        assert_int_equal(operation_start_move(rollback, NOW).deadline, deadlines[i]);
    }
}

static void connecting_never_moves_a_deadline_earlier(void **state)
{
    (void)state;
    struct sandbox sandbox = sandbox_in(SANDBOX_RUNNING);
    assert_int_equal(lifecycle_extended_deadline(&sandbox, 300000, NOW), 0);
    sandbox.expire_time = SECONDS(3600);
    assert_int_equal(lifecycle_extended_deadline(&sandbox, NO_TIMEOUT, NOW), SECONDS(3600));
    assert_int_equal(lifecycle_extended_deadline(&sandbox, 300000, NOW), SECONDS(3600));
    assert_int_equal(lifecycle_extended_deadline(&sandbox, 7200000, NOW), SECONDS(7200));
}

static enum remedy upkeep(const struct sandbox *record, hosted_vm vm, int64_t now)
{
    vm.generation = 1;
    vm.state = SANDBOX_RUNNING;
    return decide("h", record, &vm, now, &(const char *){NULL});
}

static void a_running_sandbox_gets_its_upkeep(void **state)
{
    (void)state;
    const hosted_vm working = {.changed = true}, resting = {.idle_milliseconds = 300000};
    const hosted_vm settled = {.changed = true, .idle_milliseconds = SETTLED_IDLE_MS};
    struct sandbox record = sandbox_in(SANDBOX_RUNNING);
    assert_int_equal(upkeep(&record, working, SECONDS(50)), REMEDY_NONE);
    assert_int_equal(upkeep(&record, working, SECONDS(60)), REMEDY_SNAPSHOT);
    assert_int_equal(upkeep(&record, settled, SECONDS(31)), REMEDY_SNAPSHOT);
    assert_int_equal(upkeep(&record, resting, SECONDS(600)), REMEDY_NONE);
    assert_int_equal(upkeep(&record, (hosted_vm){.held = true}, NOW), REMEDY_RELEASE);

    operation_note_setback(&record, SECONDS(60));
    operation_note_setback(&record, SECONDS(60));
    assert_int_equal(upkeep(&record, working, SECONDS(63)), REMEDY_NONE);
    assert_int_equal(upkeep(&record, working, SECONDS(64)), REMEDY_SNAPSHOT);

    record.lifecycle = lifecycle_of("{'ephemeral':true,'idleTimeout':'300s'}");
    assert_int_equal(upkeep(&record, settled, SECONDS(600)), REMEDY_NONE);
    assert_int_equal(upkeep(&record, resting, SECONDS(600)), REMEDY_PAUSE);
    operation_begin(&record, OPERATION_PAUSE, NOW, &arena);
    assert_int_equal(upkeep(&record, (hosted_vm){.held = true}, SECONDS(600)), REMEDY_NONE);
}

static void a_sandbox_wakes_only_with_its_memory(void **state)
{
    (void)state;
    for (int disk_only = 0; disk_only < 2; disk_only++) {
        struct sandbox sandbox = sandbox_in(SANDBOX_RUNNING);
        sandbox.lifecycle = lifecycle_of("{'wakeOnAccess':true}");
        assert_false(operation_wakes(&sandbox));
        operation_plan_save(operation_begin(&sandbox, OPERATION_PAUSE, NOW, &arena), SNAPSHOT_PAUSE,
                            disk_only);
        assert_int_equal(operation_wakes(&sandbox), !disk_only);
        struct snapshot saved = snapshot_new(&sandbox, SNAPSHOT_PAUSE, disk_only, NOW, &arena);
        operation_note_saved(&sandbox, &saved);
        apply(&sandbox, (struct move){MOVE_PAUSE}, NOW);
        sandbox.operation = NULL;
        assert_string_equal(sandbox.pause_snapshot_id, saved.id);
        assert_int_equal(operation_wakes(&sandbox), !disk_only);
        sandbox.lifecycle = lifecycle_of("{}");
        assert_false(operation_wakes(&sandbox));
    }
}

static void an_event_shows_the_sandbox_as_the_move_left_it(void **state)
{
    (void)state;
    struct sandbox sandbox = sandbox_in(SANDBOX_RUNNING);
    struct move move = {MOVE_FAIL, "crash"};
    apply(&sandbox, move, SECONDS(9));
    const Paddock__V1__Event *event = lifecycle_event(&sandbox, &move, &arena);
    assert_int_equal(event->type, PADDOCK__V1__EVENT_TYPE__EVENT_TYPE_FAILED);
    assert_int_equal(pd_timestamp_us(event->time), SECONDS(9));
    assert_string_equal(event->sandbox->failure, "crash");
    assert_string_equal(pd_string_map_get(PD_STRING_MAP(event->sandbox, labels), "team"), "red");
    assert_null(event->sandbox->expire_time);
}

static void each_difference_has_its_remedy(void **state)
{
    (void)state;
    static const struct {
        sandbox_state recorded, hosted; /* SANDBOX_NONE where that side lacks it */
        int64_t age;
        enum remedy remedy;
    } cases[] = {
        {SANDBOX_RUNNING, SANDBOX_RUNNING, 0, REMEDY_NONE},
        {SANDBOX_RUNNING, SANDBOX_FAILED, 0, REMEDY_FAIL},
        {SANDBOX_RUNNING, SANDBOX_NONE, 0, REMEDY_RECOVER},
        {SANDBOX_STARTING, SANDBOX_NONE, US_PER_HOUR, REMEDY_NONE},
        {SANDBOX_STARTING, SANDBOX_RUNNING, US_PER_HOUR, REMEDY_NONE},
        {SANDBOX_PAUSED, SANDBOX_RUNNING, 0, REMEDY_STOP},
        {SANDBOX_PAUSED, SANDBOX_NONE, 0, REMEDY_NONE},
        {SANDBOX_FAILED, SANDBOX_RUNNING, 0, REMEDY_STOP},
        {SANDBOX_FAILED, SANDBOX_FAILED, 0, REMEDY_NONE},
        {SANDBOX_FAILED, SANDBOX_FAILED, FAILURE_LINGER, REMEDY_STOP},
        {SANDBOX_FAILED, SANDBOX_NONE, 0, REMEDY_NONE},
        {SANDBOX_DELETED, SANDBOX_STARTING, 0, REMEDY_STOP},
        {SANDBOX_DELETED, SANDBOX_NONE, 0, REMEDY_NONE},
        {SANDBOX_NONE, SANDBOX_RUNNING, 0, REMEDY_STOP},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        struct sandbox record = sandbox_in(cases[i].recorded);
        hosted_vm vm = {.generation = 1, .state = cases[i].hosted, .failure = ""};
        const char *cause = "";
        enum remedy remedy = decide("h", record.state ? &record : NULL, vm.state ? &vm : NULL,
                                    NOW + cases[i].age, &cause);
        bool ends = remedy == REMEDY_FAIL || remedy == REMEDY_RECOVER;
        if (remedy != cases[i].remedy || ends != (*cause != '\0'))
            fail_msg("case %zu gives remedy %d and cause '%s'", i, remedy, cause);
    }
}

static void a_host_speaks_only_for_its_own_activation(void **state)
{
    (void)state;
    struct sandbox record = sandbox_in(SANDBOX_RUNNING);
    hosted_vm vm = {.generation = 1, .state = SANDBOX_FAILED, .failure = "it crashed"};
    const char *cause;
    assert_int_equal(decide("h", &record, &vm, NOW, &cause), REMEDY_FAIL);
    assert_string_equal(cause, "it crashed");
    vm.lost = true;
    assert_int_equal(decide("h", &record, &vm, NOW, &cause), REMEDY_RECOVER);
    assert_int_equal(decide("other", &record, &vm, NOW, &cause), REMEDY_STOP);
    assert_int_equal(decide("other", &record, NULL, NOW, &cause), REMEDY_NONE);
    record.generation = 2;
    assert_int_equal(decide("h", &record, &vm, NOW, &cause), REMEDY_STOP);
}

/* Listens once a second from `start` on, and gives the second at which a 60 s lease runs out. */
static int second_of_expiry(struct vigil *vigil, int start, int heartbeat)
{
    struct host host = {.heartbeat_time = SECONDS(heartbeat)};
    for (int second = start;; second++) {
        vigil_update(vigil, true, SECONDS(second));
        if (reconcile_lease_expired(&host, vigil, 60 * US_PER_SECOND, SECONDS(second)))
            return second;
    }
}

static void a_lease_counts_only_while_the_scheduler_listens(void **state)
{
    (void)state;
    struct vigil vigil = {0};
    assert_int_equal(second_of_expiry(&vigil, 0, -1000), 60);
    assert_int_equal(second_of_expiry(&vigil, 61, 50), 110);
    vigil_update(&vigil, false, SECONDS(111));
    assert_int_equal(second_of_expiry(&vigil, 112, 50), 171);
    /* The process was suspended, or the clock jumped. */
    assert_int_equal(second_of_expiry(&vigil, 1000, 50), 1060);
}

/* A letter for each host: heard, missed with its sandboxes, or gone without any. */
static bool suspects_outage(const char *letters)
{
    struct host hosts[8];
    struct host_list list = {hosts};
    for (; *letters; letters++)
        hosts[list.count++] = (struct host){.heartbeat_time = SECONDS(*letters == 'h' ? 31 : 30),
                                            .sandbox_count = *letters != 'g'};
    return reconcile_suspects_outage(list, 60 * US_PER_SECOND, SECONDS(60));
}

static void a_silent_fleet_counts_as_an_outage(void **state)
{
    (void)state;
    static const char *const outages[] = {"m", "mg", "mm", "hmmm", "hhmmm"};
    static const char *const losses[] = {"", "g", "hm", "hmm", "hmgggg", "hhhmmm"};
    for (size_t i = 0; i < PD_COUNT(outages); i++)
        assert_true(suspects_outage(outages[i]));
    for (size_t i = 0; i < PD_COUNT(losses); i++)
        assert_false(suspects_outage(losses[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_move_from_every_state),
        cmocka_unit_test(a_slow_start_does_not_use_up_the_timeout),
        cmocka_unit_test(a_timeout_waits_for_a_pause_but_not_for_a_rolling_snapshot),
        cmocka_unit_test(a_rollback_keeps_a_deadline_that_was_set_meanwhile),
        cmocka_unit_test(connecting_never_moves_a_deadline_earlier),
        cmocka_unit_test(a_running_sandbox_gets_its_upkeep),
        cmocka_unit_test(a_sandbox_wakes_only_with_its_memory),
        cmocka_unit_test(an_event_shows_the_sandbox_as_the_move_left_it),
        cmocka_unit_test(each_difference_has_its_remedy),
        cmocka_unit_test(a_host_speaks_only_for_its_own_activation),
        cmocka_unit_test(a_lease_counts_only_while_the_scheduler_listens),
        cmocka_unit_test(a_silent_fleet_counts_as_an_outage),
    };
    return cmocka_run_group_tests(tests, NULL, samples_teardown);
}
