/* Starts QEMU in its jail. All that is the VM's own reaches it as open descriptors. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/confine/child.h"
#include "services/host-worker/helper/network.h"
#include "services/host-worker/helper/qemu_filter.h"
#include "services/host-worker/helper/qemu_root.h"
#include "services/host-worker/launch/qemu_command.h"

enum {
    FD_MEMORY = QEMU_MEMORY_FD,
    FD_TRACKER = QEMU_TRACKER_FD,
    FD_DISK,
    FD_MODULES,
    FD_CONSOLE,
    FD_TAP,
    FD_MONITOR,
    FD_CHANNEL,
    FD_COUNT
};

static int open_file(const char *path, int access, int *fd, pd_error *err)
{
    *fd = open(path, access);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot open %s", path) : 0;
}

static int enter(int root, const launch_plan *plan, const int *listeners, pd_error *err)
{
    int fds[FD_COUNT] = {[STDOUT_FILENO] = STDOUT_FILENO, [STDERR_FILENO] = STDERR_FILENO,
                         [FD_TRACKER] = STDIN_FILENO, /* holds its place */
                         [FD_CONSOLE] = STDERR_FILENO,    [FD_MONITOR] = listeners[0],
                         [FD_CHANNEL] = listeners[1]};
    /* A VM that boots can map its own memory file, since a capture writes there only the pages
     * that QEMU has private copies of. */
    if (open_file(plan->origin ? plan->origin : plan->memory, O_RDONLY, &fds[FD_MEMORY], err) < 0 ||
        open_file(plan->modules, O_RDONLY, &fds[FD_MODULES], err) < 0 ||
        open_file(plan->disk, O_RDWR, &fds[FD_DISK], err) < 0 ||
        network_open_tap(&fds[FD_TAP], err) < 0)
        return -1;
    if (pd_root_enter(root, err) < 0 || pd_child_arrange_fds(fds, FD_COUNT, err) < 0 ||
        pd_child_drop_privileges(plan->uid, plan->uid, err) < 0)
        return -1;
    return qemu_filter_all(err);
}

static int exec_qemu(const launch_host *host, int root, const launch_plan *plan,
                     const int *listeners, pd_error *err)
{
    qemu_setup setup = {
        .kvm = host->vmm.kind == PD_VMM_QEMU_KVM,
        .cpu = plan->cpu,
        .machine_revision = plan->machine_revision,
        .restoring = plan->state != NULL,
        .shape = plan->shape,
        .disk_rate = host->disk_rate,
        .firmware = QEMU_ROOT_FIRMWARE,
        .images_dir = VMM_ROOT_IMAGES,
        .memory = QEMU_MEMORY_PATH,
        .disk_fd = FD_DISK,
        .modules_fd = FD_MODULES,
        .console_fd = FD_CONSOLE,
        .tap_fd = FD_TAP,
        .monitor_fd = FD_MONITOR,
        .channel_fd = FD_CHANNEL,
    };
    char *environment[] = {"LD_LIBRARY_PATH=" QEMU_ROOT_LIBRARIES,
                           "QEMU_MODULE_DIR=" QEMU_ROOT_LIBRARIES,
                           host->write_protection ? "LD_PRELOAD=" QEMU_ROOT_TRACKER : NULL, NULL};
    pd_autoarena pd_arena arena = {0};
    if (enter(root, plan, listeners, err) < 0)
        return -1;
    execve(QEMU_ROOT_PROGRAM, qemu_command(&setup, &arena), environment);
    return pd_fail_errno(err, errno, "cannot run QEMU");
}

const launcher qemu_launcher = {
    .list_files = qemu_list_files,
    .fill_root = qemu_fill_root,
    .exec = exec_qemu,
    .sockets = {QEMU_MONITOR_SOCKET, QEMU_CHANNEL_SOCKET},
};
