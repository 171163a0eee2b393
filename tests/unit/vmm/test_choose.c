#include "common/base/text.h"
#include "common/vmm/vmm.h"
#include "tests/unit/unit.h"

enum { NO_KVM = 1, NO_FIRECRACKER = 2, NO_JAILER = 4, NO_QEMU = 8, EVERY_LACK = 15, REFUSED = -1 };

static pd_vmm_findings machine_with(int lacks)
{
    pd_vmm_findings findings = {.firecracker.path = "/firecracker", .qemu.path = "/qemu"};
    if (lacks & NO_KVM)
        pd_text_copy(findings.kvm_problem, sizeof findings.kvm_problem, "no kvm");
    if (lacks & NO_FIRECRACKER)
        findings.firecracker = (pd_vmm_program){.problem = "no firecracker"};
    if (lacks & NO_JAILER)
        findings.jailer = (pd_vmm_program){.problem = "no jailer"};
    if (lacks & NO_QEMU)
        findings.qemu = (pd_vmm_program){.problem = "no qemu"};
    return findings;
}

static void chooses_and_says_why(void **state)
{
    (void)state;
    static const struct {
        int lacks;
        pd_vmm_wish wish;
        bool allow_emulation;
        int kind;
        const char *why;
    } cases[] = {
        {0, PD_VMM_WISH_AUTO, true, PD_VMM_FIRECRACKER, "Firecracker is installed"},
        {NO_QEMU, PD_VMM_WISH_AUTO, false, PD_VMM_FIRECRACKER, "KVM works"},
        {NO_FIRECRACKER, PD_VMM_WISH_AUTO, false, PD_VMM_QEMU_KVM, "no firecracker"},
        {NO_JAILER, PD_VMM_WISH_AUTO, true, PD_VMM_QEMU_KVM, "no jailer"},
        {0, PD_VMM_WISH_QEMU, true, PD_VMM_QEMU_KVM, "asked for"},
        {NO_KVM, PD_VMM_WISH_AUTO, true, PD_VMM_QEMU_EMULATED, "no kvm"},
        {NO_KVM, PD_VMM_WISH_AUTO, false, REFUSED, "no kvm, and emulation is forbidden"},
        {NO_KVM, PD_VMM_WISH_FIRECRACKER, true, REFUSED, "no kvm"},
        {NO_JAILER, PD_VMM_WISH_FIRECRACKER, true, REFUSED, "no jailer"},
        {NO_QEMU, PD_VMM_WISH_QEMU, true, REFUSED, "no qemu"},
        {NO_KVM | NO_QEMU, PD_VMM_WISH_AUTO, true, REFUSED, "no qemu"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        pd_vmm_findings findings = machine_with(cases[i].lacks);
        pd_vmm_choice choice;
        pd_error err;
        bool chosen =
            pd_vmm_choose(&findings, cases[i].wish, cases[i].allow_emulation, &choice, &err) == 0;
        assert_int_equal(chosen ? (int)choice.kind : REFUSED, cases[i].kind);
        assert_contains(chosen ? choice.reason : err.message, cases[i].why);
    }
}

static void never_chooses_what_is_lacking_or_forbidden(void **state)
{
    (void)state;
    static const int needs[] = {[PD_VMM_FIRECRACKER] = NO_KVM | NO_FIRECRACKER | NO_JAILER,
                                [PD_VMM_QEMU_KVM] = NO_KVM | NO_QEMU,
                                [PD_VMM_QEMU_EMULATED] = NO_QEMU};
    for (int lacks = 0; lacks <= EVERY_LACK; lacks++)
        for (int wish = 0; pd_vmm_wish_names[wish]; wish++) {
            pd_vmm_findings findings = machine_with(lacks);
            pd_vmm_choice choice;
            if (pd_vmm_choose(&findings, wish, false, &choice, NULL) < 0)
                continue;
            assert_int_equal(lacks & needs[choice.kind], 0);
            assert_int_not_equal(choice.kind, PD_VMM_QEMU_EMULATED);
            assert_string_equal(choice.program.path,
                                choice.kind == PD_VMM_FIRECRACKER ? "/firecracker" : "/qemu");
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(chooses_and_says_why),
        cmocka_unit_test(never_chooses_what_is_lacking_or_forbidden),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
