#include "common/base/text.h"
#include "common/vmm/vmm.h"

const char *const pd_vmm_wish_names[] = {"auto", "firecracker", "qemu", NULL};

const char *pd_vmm_kind_name(pd_vmm_kind kind)
{
    static const char *const names[] = {
        [PD_VMM_FIRECRACKER] = "firecracker",
        [PD_VMM_QEMU_KVM] = "qemu-kvm",
        [PD_VMM_QEMU_EMULATED] = "qemu-emulated",
    };
    return names[kind];
}

static const char *firecracker_problem(const pd_vmm_findings *findings)
{
    if (findings->kvm_problem[0])
        return findings->kvm_problem;
    if (findings->firecracker.problem[0])
        return findings->firecracker.problem;
    return findings->jailer.problem[0] ? findings->jailer.problem : NULL;
}

static int pick(pd_vmm_choice *choice, pd_vmm_kind kind, const pd_vmm_program *program,
                const char *reason, const char *detail)
{
    choice->kind = kind;
    choice->program = *program;
    pd_text_format(choice->reason, sizeof choice->reason, "%s%s", reason, detail);
    return 0;
}

int pd_vmm_choose(const pd_vmm_findings *findings, pd_vmm_wish wish, bool allow_emulation,
                  pd_vmm_choice *choice, pd_error *err)
{
    const char *obstacle = firecracker_problem(findings);
    choice->jailer = findings->jailer;
    if (wish != PD_VMM_WISH_QEMU && !obstacle)
        return pick(choice, PD_VMM_FIRECRACKER, &findings->firecracker,
                    "KVM works and Firecracker is installed", "");
    if (wish == PD_VMM_WISH_FIRECRACKER)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "Firecracker cannot run here: %s; mend that, or choose the runtime auto",
                       obstacle);

    bool kvm = !findings->kvm_problem[0];
    if (!kvm && !allow_emulation)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s, and emulation is forbidden; use a machine with KVM, or set "
                       "runtime.allow_emulation",
                       findings->kvm_problem);
    if (findings->qemu.problem[0])
        return pd_fail(err, PD_FAILED_PRECONDITION, "no VMM can run here: %s",
                       findings->qemu.problem);
    if (!kvm)
        return pick(choice, PD_VMM_QEMU_EMULATED, &findings->qemu, findings->kvm_problem, "");
    if (wish == PD_VMM_WISH_QEMU)
        return pick(choice, PD_VMM_QEMU_KVM, &findings->qemu, "KVM works and QEMU was asked for",
                    "");
    return pick(choice, PD_VMM_QEMU_KVM, &findings->qemu, "KVM works, but ", obstacle);
}
