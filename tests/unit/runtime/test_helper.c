/* The helper's decisions. tests/contract covers what it does. */
#include "common/base/text.h"
#include "services/host-worker/helper/jail.h"
#include "tests/unit/unit.h"

static const helper_request good = {HELPER_PROTOCOL, HELPER_LAUNCH, HANDLE_MAPS,
                                    {1, 512, 1024},  "vm1",         "snap1"};

static int check(helper_request request)
{
    return helper_request_check(&request, sizeof request, NULL);
}

static void takes_only_ids(void **state)
{
    (void)state;
    assert_int_equal(check(good), 0);
    const char *const ids[] = {"..", "a/b", "/", "A", "a b", PAGER_CGROUP, "a,b"};
    for (size_t i = 0; i < PD_COUNT(ids); i++) {
        helper_request request = good;
        pd_text_copy(request.snapshot_id, sizeof request.snapshot_id, ids[i]);
        assert_int_equal(check(request), -1);
        request = good;
        pd_text_copy(request.vm_id, sizeof request.vm_id, ids[i]);
        const helper_verb verbs[] = {HELPER_LAUNCH, HELPER_OPEN,    HELPER_SUSPEND,
                                     HELPER_WAKE,   HELPER_MEASURE, HELPER_DESTROY};
        for (size_t j = 0; j < PD_COUNT(verbs); j++) {
            request.verb = verbs[j];
            assert_int_equal(check(request), -1);
        }
    }
}

static void refuses_malformed_requests(void **state)
{
    (void)state;
    helper_request bad[] = {good, good, good, good, good, good, good, good, good};
    bad[0].protocol++;
    bad[1].verb = UINT32_MAX;
    bad[2].vm_id[0] = '\0';
    memset(bad[3].vm_id, 'a', sizeof bad[3].vm_id);
    memset(bad[4].fingerprint, 'a', sizeof bad[4].fingerprint);
    bad[5].shape.vcpus = MACHINE_MAX_VCPUS + 1;
    bad[7].handle = HANDLE_EGRESS_REPLIES + 1;
    bad[8].cpu_baseline = CPU_BASELINE_COUNT;
    bad[6].shape.memory_mib = MACHINE_MIN_MEMORY_MIB - 1;
    for (size_t i = 0; i < PD_COUNT(bad); i++)
        assert_int_equal(check(bad[i]), -1);
    assert_int_equal(helper_request_check(&good, sizeof good - 1, NULL), -1);
    assert_int_equal(helper_request_check(&good, sizeof good + 1, NULL), -1);
}

static void limits_follow_the_shape(void **state)
{
    (void)state;
    helper_limits extra = {.vmm_cpu_percent = 50, .vmm_memory_mib = 256, .vmm_threads = 96};
    cgroup_limits limits = jail_limits(&(vm_shape){4, 8192, 1}, &extra);
    assert_int_equal(limits.cpu_percent, 450);
    assert_int_equal(limits.memory_bytes, (8192 + 64 + 256) * PD_MIB);
    assert_int_equal(limits.threads, 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_only_ids),
        cmocka_unit_test(refuses_malformed_requests),
        cmocka_unit_test(limits_follow_the_shape),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
