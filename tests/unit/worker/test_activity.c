#include "services/host-worker/worker/sandboxes/activity.h"
#include "tests/unit/unit.h"

/* Idle since 1000, and saved since. */
static activity settled(void)
{
    activity self = activity_start(1);
    activity_sample(&self, &(vm_usage){0}, 1000);
    self.changed = false;
    activity_sample(&self, &(vm_usage){0}, 3000);
    assert_int_equal(activity_idle_ms(&self), 2000);
    return self;
}

static void each_kind_of_work_ends_idleness_and_background_noise_does_not(void **state)
{
    (void)state;
    static const struct {
        vm_usage usage;
        bool works;
    } cases[] = {
        {{.cpu_us = 200000}, false},
        {{.cpu_us = 200001}, true},
        {{.disk_written_bytes = 1}, true},
        {{.network_bytes = 1}, true},
    };
    for (size_t i = 0; i < PD_COUNT(cases); i++) {
        activity self = settled();
        activity_sample(&self, &cases[i].usage, 5000);
        assert_int_equal(activity_idle_ms(&self), cases[i].works ? 0 : 4000);
        assert_int_equal(self.changed, cases[i].works);
    }
}

static void a_client_counts_while_it_is_attached_however_briefly(void **state)
{
    (void)state;
    activity self = settled();
    activity_call_began(&self);
    for (int64_t now = 5000; now <= 9000; now += 2000) {
        assert_int_equal(activity_idle_ms(&self), 0);
        activity_sample(&self, &(vm_usage){0}, now);
    }
    activity_call_ended(&self);
    activity_sample(&self, &(vm_usage){0}, 11000);
    assert_int_equal(activity_idle_ms(&self), 0);
    activity_sample(&self, &(vm_usage){0}, 13000);
    assert_int_equal(activity_idle_ms(&self), 2000);
    assert_true(self.changed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_work_ends_idleness_and_background_noise_does_not),
        cmocka_unit_test(a_client_counts_while_it_is_attached_however_briefly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
