#include "common/base/reason.h"
#include "services/host-worker/runtime/platform.h"
#include "tests/unit/unit.h"

static vm_platform platform_of(const char *vendor, const char *flags, pd_arena *arena)
{
    vm_platform platform = PADDOCK__INTERNAL__V1__PLATFORM__INIT;
    platform.architecture = "x86_64";
    platform.runtime = "qemu-kvm";
    platform.vmm_version = "7.2.22";
    const char *cpuinfo = pd_arena_format(
        arena, "processor\t: 0\nvendor_id\t: %s\nflags\t\t: %s\nvmx flags\t: avx9\n", vendor,
        flags);
    platform_add_cpu(&platform, cpuinfo, arena);
    return platform;
}

static void assert_refused(const vm_platform *here, const vm_platform *saved, const char *why)
{
    pd_error err;
    assert_int_equal(pd_platform_check(here, saved, &err), -1);
    assert_true(pd_error_is(&err, PD_REASON_MEMORY_NOT_LOADABLE));
    assert_contains(err.message, why);
}

static void needs_the_features_that_the_guest_saw(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    vm_platform old = platform_of("GenuineIntel", "fpu sse2 pti avx2", &arena);
    vm_platform new = platform_of("GenuineIntel", "sse2 avx2 avx512f", &arena);
    vm_platform other = platform_of("AuthenticAMD", "sse2 avx2 avx512f", &arena);
    assert_int_equal(pd_platform_check(&new, &old, NULL), 0);
    assert_refused(&old, &new, "avx512f");
    assert_refused(&other, &old, "GenuineIntel");
}

static void a_baseline_lets_memory_move_to_an_older_cpu(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    vm_platform old = platform_of("GenuineIntel", "sse2 aes avx2", &arena);
    vm_platform older = platform_of("GenuineIntel", "sse2 aes", &arena);
    vm_platform other = platform_of("AuthenticAMD", "sse2 aes avx2", &arena);
    vm_platform saved = platform_of("GenuineIntel", "sse2 aes avx2 avx512f sha_ni", &arena);
    platform_apply_baseline(&saved, CPU_V3);
    assert_int_equal(pd_platform_check(&old, &saved, NULL), 0);
    assert_refused(&older, &saved, "avx2");
    assert_refused(&other, &saved, "GenuineIntel");

    cpu_baseline baseline;
    pd_error err;
    assert_ok(platform_baseline(&saved, &baseline, &err), &err);
    assert_int_equal(baseline, CPU_V3);
    assert_ok(platform_baseline(&old, &baseline, &err), &err);
    assert_int_equal(baseline, CPU_HOST);
    saved.cpu_baseline = "x86-64-v9";
    assert_int_equal(platform_baseline(&saved, &baseline, &err), -1);
    assert_true(pd_error_is(&err, PD_REASON_MEMORY_NOT_LOADABLE));
}

static void needs_the_same_machine(void **state)
{
    (void)state;
    pd_autoarena pd_arena arena = {0};
    const vm_platform here = platform_of("", "", &arena);
    vm_platform saved = here;
    saved.vmm_version = "7.2.1";
    saved.guest_kernel = saved.host_kernel = "another";
    assert_int_equal(pd_platform_check(&here, &saved, NULL), 0);
    char *const versions[] = {"7.20.1", "8.2.22", "7", ""};
    for (size_t i = 0; i < PD_COUNT(versions); i++) {
        saved.vmm_version = versions[i];
        assert_refused(&here, &saved, "this host runs qemu-kvm 7.2.22; its disk can still");
    }
    saved = here;
    saved.runtime = "firecracker";
    assert_refused(&here, &saved, "saved by firecracker");
    saved = here;
    saved.architecture = "aarch64";
    assert_refused(&here, &saved, "aarch64");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(needs_the_features_that_the_guest_saw),
        cmocka_unit_test(a_baseline_lets_memory_move_to_an_older_cpu),
        cmocka_unit_test(needs_the_same_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
