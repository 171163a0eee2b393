/* The real probe, in a mount namespace where the tests decide what /dev and /proc/cpuinfo hold. */
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/vmm/vmm.h"
#include "tests/unit/unit.h"

#define NULL_DEVICE makedev(1, 3)
#define DRIVERLESS_DEVICE makedev(60, 0) /* a number that is kept free for experiments */

static void put(const char *path, const char *text)
{
    pd_error err;
    assert_ok(pd_file_replace(AT_FDCWD, path, text, strlen(text), 0755, false, &err), &err);
}

static void make_machine(const char *cpuinfo, dev_t kvm)
{
    if (unshare(CLONE_NEWNS) < 0) {
        print_message("skipped: only root can make a mount namespace\n");
        skip();
    }
    assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    assert_int_equal(mount("test", "/dev", "tmpfs", 0, NULL), 0);
    assert_int_equal(mknod("/dev/null", S_IFCHR | 0666, NULL_DEVICE), 0);
    if (kvm)
        assert_int_equal(mknod("/dev/kvm", S_IFCHR | 0666, kvm), 0);
    put("/dev/cpuinfo", cpuinfo);
    assert_int_equal(mount("/dev/cpuinfo", "/proc/cpuinfo", NULL, MS_BIND, NULL), 0);
    unsetenv("PADDOCK_FIRECRACKER");
}

static void assert_falls_back(const char *why)
{
    pd_vmm_findings findings;
    pd_vmm_choice choice;
    pd_error err;
    pd_vmm_probe(NULL, &findings);
    assert_ok(pd_vmm_choose(&findings, PD_VMM_WISH_AUTO, true, &choice, &err), &err);
    assert_int_equal(choice.kind, PD_VMM_QEMU_EMULATED);
    assert_contains(choice.reason, why);
    assert_int_equal(pd_vmm_choose(&findings, PD_VMM_WISH_AUTO, false, &choice, &err), -1);
    assert_contains(err.message, why);
    assert_contains(err.message, "runtime.allow_emulation");
}

static void kvm_is_absent(void **state)
{
    (void)state;
    make_machine("flags\t: fpu vmx\n", 0);
    assert_falls_back("there is no /dev/kvm");
}

static void kvm_is_present_but_unusable(void **state)
{
    (void)state;
    make_machine("flags\t: fpu svm_lock hypervisor\n", NULL_DEVICE);
    assert_falls_back("no vmx or svm");
    make_machine("processor\t: 0\nflags\t: fpu svm\n", NULL_DEVICE);
    assert_falls_back("does not answer as KVM does");
    make_machine("flags\t: vmx fpu\n", DRIVERLESS_DEVICE);
    assert_falls_back("cannot be opened");
}

static pd_vmm_findings probe_pair(const char *firecracker, const char *jailer)
{
    pd_autofree char *first = pd_format("#!/bin/sh\n%s\n", firecracker);
    pd_autofree char *second = pd_format("#!/bin/sh\n%s\n", jailer);
    put("/dev/firecracker-x86_64", first);
    put("/dev/jailer-x86_64", second);
    pd_vmm_findings findings;
    pd_vmm_probe("/dev/firecracker-x86_64", &findings);
    return findings;
}

static void versions_are_checked(void **state)
{
    (void)state;
    make_machine("", 0);
    pd_vmm_findings found = probe_pair("echo Firecracker v1.16.12", "echo Jailer v1.16.12");
    assert_string_equal(found.firecracker.problem, "");
    assert_string_equal(found.jailer.problem, "");
    assert_string_equal(found.jailer.path, "/dev/jailer-x86_64");
    assert_int_equal(found.firecracker.version.patch, 12);

    found = probe_pair("echo Firecracker v1.16.2", "echo Jailer v1.16.1");
    assert_contains(found.jailer.problem, "not Firecracker's");
    found = probe_pair("echo Firecracker v1.16.0", "echo Jailer v2.0.0");
    assert_contains(found.firecracker.problem, "version 1.16.0, and only");
    assert_contains(found.jailer.problem, "version 2.0.0, and only");
    found = probe_pair("echo Firecracker v1", "exit 1");
    assert_contains(found.firecracker.problem, "tells no version");
    assert_contains(found.jailer.problem, "it fails");
    found = probe_pair("exec yes", "");
    assert_contains(found.firecracker.problem, "prints too much");
    pd_vmm_probe("/dev/missing", &found);
    assert_contains(found.firecracker.problem, "cannot use /dev/missing");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kvm_is_absent),
        cmocka_unit_test(kvm_is_present_but_unusable),
        cmocka_unit_test(versions_are_checked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
