#include "common/base/reason.h"
#include "services/host-worker/worker/sandboxes/admission.h"
#include "tests/unit/unit.h"

static bool is_stale(const stop_log *log, const char *id, uint32_t generation, uint32_t held)
{
    pd_error err;
    return admit_generation(log, id, generation, held, &err) < 0 &&
           pd_error_is(&err, PD_REASON_STALE_GENERATION);
}

static void a_generation_never_goes_back(void **state)
{
    (void)state;
    pd_cleanup(stop_log_done) stop_log log;
    stop_log_init(&log);
    assert_false(is_stale(&log, "a", 2, 0));
    assert_false(is_stale(&log, "a", 2, 2));
    assert_true(is_stale(&log, "a", 1, 2));

    stop_log_add(&log, "a", 2, 0);
    stop_log_add(&log, "a", 1, 0);
    assert_true(is_stale(&log, "a", 2, 0));
    assert_false(is_stale(&log, "a", 3, 0));
    assert_false(is_stale(&log, "b", 1, 0));
}

static void stops_are_remembered_for_their_lifetime_and_no_longer(void **state)
{
    (void)state;
    pd_cleanup(stop_log_done) stop_log log;
    stop_log_init(&log);
    stop_log_add(&log, "renewed", 1, 0);
    stop_log_add(&log, "old", 1, 0);
    stop_log_add(&log, "renewed", 1, STOP_LOG_LIFETIME_MS - 1);
    assert_true(is_stale(&log, "old", 1, 0));
    stop_log_add(&log, "new", 1, STOP_LOG_LIFETIME_MS);
    assert_true(is_stale(&log, "renewed", 1, 0));
    assert_int_equal(log.by_sandbox.count, 2);
}

static void a_shape_must_fit_the_template_the_host_and_what_is_left(void **state)
{
    (void)state;
    static const host_capacity capacity = {2, 1024, 1024};
    static const struct {
        uint64_t used_mib;
        vm_shape shape;
        pd_code code;
        const char *reason;
    } cases[] = {
        {512, {2, 512, 1000}, PD_OK, ""},
        {513, {1, 512, 1000}, PD_RESOURCE_EXHAUSTED, PD_REASON_NO_CAPACITY},
        {0, {3, 512, 1000}, PD_INVALID_ARGUMENT, PD_REASON_SHAPE_TOO_LARGE},
        {0, {1, 1025, 1000}, PD_INVALID_ARGUMENT, PD_REASON_SHAPE_TOO_LARGE},
        {0, {0, 512, 1000}, PD_INVALID_ARGUMENT, ""},
        {0, {1, 512, 999}, PD_INVALID_ARGUMENT, ""},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err = {0};
        admit_shape(&capacity, &(host_load){cases[i].used_mib}, 0, &cases[i].shape, 1000, &err);
        assert_int_equal(err.code, cases[i].code);
        assert_string_equal(err.reason, cases[i].reason);
    }
}

static void overcommit_ends_at_its_limits_and_where_memory_runs_out(void **state)
{
    (void)state;
    static const host_capacity capacity = {2, 1024, .total_memory_mib = 2048, .total_vcpus = 4};
    static const struct {
        host_load load;
        uint64_t available_mib;
        const char *refusal;
    } cases[] = {
        {{512, 1}, 0, ""},
        {{1536, 3}, 512, ""},
        {{1536, 3}, 511, "leave only 511 MiB free"},
        {{1537, 3}, 9999, "use 1537 of this host's 2048 MiB"},
        {{512, 4}, 9999, "use 4 of this host's 4 vCPUs"},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        pd_error err = {0};
        admit_shape(&capacity, &cases[i].load, cases[i].available_mib, &(vm_shape){1, 512, 1}, 1,
                    &err);
        assert_string_equal(err.reason, *cases[i].refusal ? PD_REASON_NO_CAPACITY : "");
        assert_contains(err.message, cases[i].refusal);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_generation_never_goes_back),
        cmocka_unit_test(stops_are_remembered_for_their_lifetime_and_no_longer),
        cmocka_unit_test(a_shape_must_fit_the_template_the_host_and_what_is_left),
        cmocka_unit_test(overcommit_ends_at_its_limits_and_where_memory_runs_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
