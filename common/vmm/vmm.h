/* Which virtual machine monitor this machine can run, and why. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "common/base/error.h"

/* What the operator asks for. */
typedef enum pd_vmm_wish {
    PD_VMM_WISH_AUTO,
    PD_VMM_WISH_FIRECRACKER,
    PD_VMM_WISH_QEMU
} pd_vmm_wish;
/* "auto", "firecracker", "qemu" and NULL: the choices of a pd_option. */
extern const char *const pd_vmm_wish_names[];

typedef enum pd_vmm_kind { PD_VMM_FIRECRACKER, PD_VMM_QEMU_KVM, PD_VMM_QEMU_EMULATED } pd_vmm_kind;
/* "firecracker", "qemu-kvm" or "qemu-emulated". */
const char *pd_vmm_kind_name(pd_vmm_kind kind);

typedef struct pd_vmm_version {
    unsigned major, minor, patch;
} pd_vmm_version;

/* Takes the first number of the text, as in "Firecracker v1.16.1". */
bool pd_vmm_version_parse(const char *text, pd_vmm_version *version);
/* Whether they differ in the patch level at most. */
bool pd_vmm_same_series(pd_vmm_version a, pd_vmm_version b);

/* In each finding, `problem` is empty if the thing is usable, and otherwise says why it is not. */
typedef struct pd_vmm_program {
    char path[PATH_MAX];    /* absolute, with links resolved; empty if it was not found */
    pd_vmm_version version; /* zero if it did not tell */
    char problem[256];
} pd_vmm_program;

typedef struct pd_vmm_findings {
    char kvm_problem[256];
    char tracking_problem[256]; /* with write-protection, which makes QEMU's snapshots cheap */
    pd_vmm_program firecracker;
    pd_vmm_program jailer; /* beside Firecracker, and of its version */
    pd_vmm_program qemu;
} pd_vmm_findings;

/* Looks at the CPU, at /dev/kvm and at the programs, and asks those for their versions.
 * `firecracker` is that program's path, or NULL for $PADDOCK_FIRECRACKER and then $PATH. */
void pd_vmm_probe(const char *firecracker, pd_vmm_findings *findings);

typedef struct pd_vmm_choice {
    pd_vmm_kind kind;
    pd_vmm_program program; /* Firecracker or QEMU */
    pd_vmm_program jailer;  /* for Firecracker alone */
    char reason[256];
} pd_vmm_choice;

/* Prefers Firecracker, then QEMU on KVM, then emulation. If nothing fits, it fails with
 * PD_FAILED_PRECONDITION and names the cause and the remedy. */
int pd_vmm_choose(const pd_vmm_findings *findings, pd_vmm_wish wish, bool allow_emulation,
                  pd_vmm_choice *choice, pd_error *err);
