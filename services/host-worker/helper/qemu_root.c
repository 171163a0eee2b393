#include "services/host-worker/helper/qemu_root.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"

#define TCG_MODULE "accel-tcg-x86_64.so"

__asm__(".pushsection .rodata\n"
        "tracker_start: .incbin \"" TRACKER_LIBRARY "\"\n"
        "tracker_end:\n"
        ".popsection");
extern const char tracker_start[], tracker_end[];

/* `relative` is below the prefix that `program` is installed in. NULL if there is no such file. */
static char *find_installed(const char *program, const char *relative)
{
    pd_autofree char *copy = pd_strdup(program);
    pd_autofree char *path = pd_format("%s/../%s", dirname(copy), relative);
    return realpath(path, NULL);
}

char *qemu_find_firmware(const char *program, pd_error *err)
{
    char *path = find_installed(program, "share/qemu/qboot.rom");
    if (!path)
        pd_error_set(err, PD_NOT_FOUND, "",
                     "QEMU's qboot.rom is missing; install the package qemu-system-data");
    return path;
}

/* Some builds have the emulator built in. */
static void add_emulator(const char *program, pd_root_files *files)
{
    static const char *const places[] = {"lib/x86_64-linux-gnu/qemu/" TCG_MODULE,
                                         "lib64/qemu/" TCG_MODULE, "lib/qemu/" TCG_MODULE};
    for (size_t i = 0; i < PD_COUNT(places); i++) {
        pd_autofree char *module = find_installed(program, places[i]);
        if (module) {
            pd_root_files_add(files, module, QEMU_ROOT_LIBRARIES "/" TCG_MODULE);
            return;
        }
    }
}

static int show_kvm(pd_error *err)
{
    struct stat kvm;
    if (stat("/dev/kvm", &kvm) < 0 || mkdir("dev", 0755) < 0 ||
        mknod("dev/kvm", S_IFCHR | 0666, kvm.st_rdev) < 0)
        return pd_fail_errno(err, errno, "cannot put /dev/kvm into QEMU's root");
    return 0;
}

int qemu_list_files(const launch_host *host, pd_root_files *files, pd_error *err)
{
    const char *program = host->vmm.program.path;
    pd_autofree char *firmware = qemu_find_firmware(program, err);
    if (!firmware)
        return -1;
    pd_root_files_add(files, firmware, QEMU_ROOT_FIRMWARE);
    pd_root_files_add(files, program, QEMU_ROOT_PROGRAM);
    if (host->vmm.kind == PD_VMM_QEMU_EMULATED)
        add_emulator(program, files);
    return pd_root_files_add_libraries(files, program, QEMU_ROOT_LIBRARIES, err);
}

int qemu_fill_root(const launch_host *host, pd_error *err)
{
    if (pd_file_replace(AT_FDCWD, "." QEMU_ROOT_TRACKER, tracker_start,
                        (uintptr_t)tracker_end - (uintptr_t)tracker_start, 0444, false, err) < 0)
        return -1;
    return host->vmm.kind == PD_VMM_QEMU_KVM ? show_kvm(err) : 0;
}
