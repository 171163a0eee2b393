#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/base/capture.h"
#include "common/base/text.h"
#include "common/vmm/tracker.h"
#include "common/vmm/vmm.h"

#define FALLBACK_PATH "/usr/local/bin:/usr/bin"

typedef struct program_spec {
    const char *name;
    pd_vmm_version oldest;
    pd_vmm_version newest; /* with any patch level */
    const char *remedy;
} program_spec;

static const program_spec qemu = {
    "qemu-system-x86_64", {7, 2}, {10, 1}, "install the package qemu-system-x86"};
static const program_spec firecracker = {
    "firecracker", {1, 16, 1}, {1, 16}, "docs/firecracker.md says how to install it"};
static const program_spec jailer = {
    "jailer", {1, 16, 1}, {1, 16}, "put the one from Firecracker's release beside it"};

PD_DEFINE_CLEANUP(FILE, fclose)

static bool cpu_can_virtualize(void)
{
    pd_auto(FILE) FILE *file = fopen("/proc/cpuinfo", "re");
    pd_autofree char *line = NULL;
    size_t size = 0;
    while (file && getline(&line, &size, file) > 0) {
        if (!pd_text_after(line, "flags"))
            continue;
        for (char *rest = line, *word; (word = strsep(&rest, " \n"));)
            if (pd_text_equal(word, "vmx") || pd_text_equal(word, "svm"))
                return true;
        break;
    }
    return false;
}

static int check_kvm(pd_error *err)
{
    if (access("/dev/kvm", F_OK) < 0)
        return pd_fail(err, PD_NOT_FOUND, "there is no /dev/kvm");
    /* Some hosts offer a software KVM that makes VMs, in which no stock kernel boots. */
    if (!cpu_can_virtualize())
        return pd_fail(err, PD_UNIMPLEMENTED, "/dev/kvm exists, but the CPU has no vmx or svm");
    pd_autoclose int kvm = open("/dev/kvm", O_RDWR | O_CLOEXEC);
    if (kvm < 0)
        return pd_fail_errno(err, errno, "/dev/kvm cannot be opened");
    if (ioctl(kvm, KVM_GET_API_VERSION, 0) != KVM_API_VERSION)
        return pd_fail(err, PD_UNIMPLEMENTED, "/dev/kvm does not answer as KVM does");
    pd_autoclose int machine = (int)TEMP_FAILURE_RETRY(ioctl(kvm, KVM_CREATE_VM, 0));
    return machine < 0 ? pd_fail_errno(err, errno, "/dev/kvm cannot make a VM") : 0;
}

static bool resolve(const char *path, pd_vmm_program *program)
{
    if (access(path, X_OK) == 0 && realpath(path, program->path))
        return true;
    program->path[0] = '\0';
    return false;
}

static int find(const program_spec *spec, const char *path, pd_vmm_program *program, pd_error *err)
{
    if (path)
        return resolve(path, program) ? 0 : pd_fail_errno(err, errno, "cannot use %s", path);
    const char *search = getenv("PATH");
    pd_autofree char *folders = pd_strdup(search ? search : FALLBACK_PATH);
    for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
        pd_autofree char *candidate = pd_format("%s/%s", folder, spec->name);
        if (folder[0] == '/' && resolve(candidate, program))
            return 0;
    }
    return pd_fail(err, PD_NOT_FOUND, "%s is not installed", spec->name);
}

bool pd_vmm_version_parse(const char *text, pd_vmm_version *version)
{
    unsigned parts[3];
    text += strcspn(text, "0123456789");
    for (size_t i = 0; i < PD_COUNT(parts); i++) {
        if ((i > 0 && *text++ != '.') || !isdigit((unsigned char)*text))
            return false;
        char *end;
        parts[i] = (unsigned)strtoul(text, &end, 10);
        text = end;
    }
    *version = (pd_vmm_version){parts[0], parts[1], parts[2]};
    return true;
}

bool pd_vmm_same_series(pd_vmm_version a, pd_vmm_version b)
{
    return a.major == b.major && a.minor == b.minor;
}

static bool is_before(pd_vmm_version a, pd_vmm_version b)
{
    if (a.major != b.major)
        return a.major < b.major;
    return a.minor != b.minor ? a.minor < b.minor : a.patch < b.patch;
}

static int check_version(const program_spec *spec, pd_vmm_program *program, pd_error *err)
{
    pd_autobuffer pd_buffer output = {0};
    const char *argv[] = {program->path, "--version", NULL};
    if (pd_capture_output(argv, (const char *[]){NULL}, &output, err) < 0)
        return pd_wrap(err, "%s --version", program->path);
    if (!pd_vmm_version_parse(pd_buffer_text(&output), &program->version))
        return pd_fail(err, PD_FAILED_PRECONDITION, "%s tells no version", program->path);
    pd_vmm_version found = program->version;
    pd_vmm_version series = {found.major, found.minor};
    if (is_before(found, spec->oldest) || is_before(spec->newest, series))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s is version %u.%u.%u, and only %u.%u.%u to %u.%u.x are supported",
                       spec->name, found.major, found.minor, found.patch, spec->oldest.major,
                       spec->oldest.minor, spec->oldest.patch, spec->newest.major,
                       spec->newest.minor);
    return 0;
}

static void probe_program(const program_spec *spec, const char *path, pd_vmm_program *program)
{
    pd_error err;
    if (find(spec, path, program, &err) < 0 || check_version(spec, program, &err) < 0)
        pd_text_format(program->problem, sizeof program->problem, "%s (%s)", err.message,
                       spec->remedy);
}

static void probe_jailer(const pd_vmm_program *vmm, pd_vmm_program *program)
{
    const char *slash = strrchr(vmm->path, '/');
    if (!slash) {
        pd_text_copy(program->problem, sizeof program->problem, vmm->problem);
        return;
    }
    /* Releases name the pair firecracker-v1.16.1-x86_64 and jailer-v1.16.1-x86_64. */
    const char *suffix = pd_text_after(slash + 1, firecracker.name);
    pd_autofree char *path = pd_format("%.*s/%s%s", (int)(slash - vmm->path), vmm->path,
                                       jailer.name, suffix ? suffix : "");
    probe_program(&jailer, path, program);
    if (!program->problem[0] && memcmp(&program->version, &vmm->version, sizeof vmm->version) != 0)
        pd_text_format(program->problem, sizeof program->problem,
                       "the jailer's version is not Firecracker's (%s)", jailer.remedy);
}

void pd_vmm_probe(const char *firecracker_path, pd_vmm_findings *findings)
{
    memset(findings, 0, sizeof *findings);
    pd_error err;
    if (check_kvm(&err) < 0)
        pd_text_copy(findings->kvm_problem, sizeof findings->kvm_problem, err.message);
    pd_autoclose int tracker = pd_tracker_open();
    if (tracker < 0)
        pd_text_copy(
            findings->tracking_problem, sizeof findings->tracking_problem,
            "this kernel has no asynchronous write-protection, so each snapshot under QEMU "
            "copies all the memory changed since the VM started");
    if (!firecracker_path && !pd_text_empty(getenv("PADDOCK_FIRECRACKER")))
        firecracker_path = getenv("PADDOCK_FIRECRACKER");
    probe_program(&firecracker, firecracker_path, &findings->firecracker);
    probe_jailer(&findings->firecracker, &findings->jailer);
    probe_program(&qemu, NULL, &findings->qemu);
}
