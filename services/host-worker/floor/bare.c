#include "services/host-worker/floor/bare.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/confine/child.h"
#include "services/host-worker/floor/mirror.h"
#include "services/host-worker/floor/session.h"
#include "services/host-worker/helper/network.h"
#include "services/host-worker/helper/qemu_root.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/launch/protocol.h"
#include "services/host-worker/launch/qemu_command.h"
#include "services/host-worker/runtime/driver.h"
#include "services/host-worker/runtime/qemu/qmp.h"

/* QEMU's descriptors. */
enum { FD_MEMORY = 3, FD_DISK, FD_MODULES, FD_CONSOLE, FD_TAP, FD_MONITOR, FD_CHANNEL, FD_COUNT };

struct bare {
    const bare_job *job;
    pd_arena arena;
    char **argv;
    int parts[PART_COUNT]; /* plain copies of the snapshot's */
    int folder;            /* of the sockets */
    int fds[FD_COUNT];
    pid_t pid; /* 0 between samples */
    int exit_fd;
};

static int make_plain_file(const bare *self, int *fd, pd_error *err)
{
    pd_autofree char *folder = pd_format("%s/" HOST_HELPER_DIR, self->job->host_dir);
    *fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot make a file in %s", folder) : 0;
}

static int copy_to_plain_file(const bare *self, int source, int *copy, pd_error *err)
{
    if (make_plain_file(self, copy, err) < 0 || mirror_file(source, *copy, err) < 0)
        return -1;
    /* Writing it back later would disturb the samples. */
    return fdatasync(*copy) < 0 ? pd_fail_errno(err, errno, "cannot write a copy") : 0;
}

static int copy_snapshot(bare *self, pd_error *err)
{
    for (int part = 0; part < PART_COUNT; part++) {
        pd_autofree char *path =
            file_path(self->job->host_dir, snapshot_file(self->job->snapshot_id, part));
        pd_autoclose int source = open(path, O_RDONLY | O_DIRECT | O_CLOEXEC);
        if (source < 0)
            return pd_fail_errno(err, errno, "cannot open the snapshot's %s", path);
        if (copy_to_plain_file(self, source, &self->parts[part], err) < 0)
            return -1;
    }
    self->fds[FD_MEMORY] = pd_take_fd(&self->parts[PART_MEMORY]);
    pd_autofree char *modules = pd_format("/proc/self/fd/%d", self->parts[PART_MODULES]);
    self->fds[FD_MODULES] = open(modules, O_RDONLY | O_CLOEXEC);
    return copy_to_plain_file(self, self->parts[PART_DISK], &self->fds[FD_DISK], err);
}

/* A file system that is mounted nowhere, and so goes with the process. */
static int make_folder(bare *self, pd_error *err)
{
    pd_autoclose int tmpfs = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (tmpfs < 0 || fsconfig(tmpfs, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
        (self->folder = fsmount(tmpfs, FSMOUNT_CLOEXEC, 0)) < 0)
        return pd_fail_errno(err, errno, "cannot make a folder for sockets");
    return 0;
}

static int make_devices(bare *self, pd_error *err)
{
    if (unshare(CLONE_NEWNET) < 0)
        return pd_fail_errno(err, errno, "cannot make a network namespace");
    self->fds[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    self->fds[STDOUT_FILENO] = open("/dev/null", O_WRONLY | O_CLOEXEC);
    self->fds[STDERR_FILENO] = dup(STDERR_FILENO);
    self->fds[FD_CONSOLE] = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return network_make(0, 0, err) < 0 ? -1 : network_open_tap(&self->fds[FD_TAP], err);
}

static int make_command(bare *self, pd_error *err)
{
    const launch_host *host = self->job->host;
    pd_autofree char *firmware = qemu_find_firmware(host->vmm.program.path, err);
    if (!firmware)
        return -1;
    qemu_setup setup = {
        .kvm = host->vmm.kind == PD_VMM_QEMU_KVM,
        .cpu = host->cpu,
        .restoring = true,
        .shape = self->job->shape,
        .disk_rate = host->disk_rate,
        .firmware = firmware,
        .images_dir = host->images_dir,
        .memory = pd_arena_format(&self->arena, "/proc/self/fd/%d", FD_MEMORY),
        .disk_fd = FD_DISK,
        .modules_fd = FD_MODULES,
        .console_fd = FD_CONSOLE,
        .tap_fd = FD_TAP,
        .monitor_fd = FD_MONITOR,
        .channel_fd = FD_CHANNEL,
    };
    self->argv = qemu_command(&setup, &self->arena);
    return 0;
}

bare *bare_new(const bare_job *job, pd_error *err)
{
    pd_auto(bare) bare *self = pd_new(bare);
    *self = (bare){.job = job, .folder = -1, .exit_fd = -1};
    for (int i = 0; i < PART_COUNT; i++)
        self->parts[i] = -1;
    for (int i = 0; i < FD_COUNT; i++)
        self->fds[i] = -1;
    if (copy_snapshot(self, err) < 0 || make_folder(self, err) < 0 || make_devices(self, err) < 0 ||
        make_command(self, err) < 0)
        return NULL;
    return pd_take(self);
}

static void kill_vmm(bare *self)
{
    if (self->pid > 0 && kill(self->pid, SIGKILL) == 0)
        waitpid(self->pid, NULL, 0);
    self->pid = 0;
    pd_close(&self->exit_fd);
}

void bare_free(bare *self)
{
    kill_vmm(self);
    for (int i = 0; i < FD_COUNT; i++)
        pd_close(&self->fds[i]);
    for (int i = 0; i < PART_COUNT; i++)
        pd_close(&self->parts[i]);
    pd_close(&self->folder);
    pd_arena_done(&self->arena);
    free(self);
}

static int listen_anew(int folder, const char *name, int *fd, pd_error *err)
{
    struct sockaddr_un address = socket_address_at(folder, name);
    pd_close(fd);
    unlinkat(folder, name, 0);
    if ((*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) < 0 ||
        bind(*fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(*fd, 1) < 0)
        return pd_fail_errno(err, errno, "cannot listen on %s", name);
    return 0;
}

static _Noreturn void become_qemu(const bare *self)
{
    pd_error err;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (pd_child_arrange_fds(self->fds, FD_COUNT, &err) < 0)
        pd_child_die(&err);
    execve(self->job->host->vmm.program.path, self->argv, (char *[]){NULL});
    pd_error_set_errno(&err, errno, "cannot run QEMU");
    pd_child_die(&err);
}

static int64_t lap(int64_t *clock_us)
{
    int64_t before = *clock_us;
    *clock_us = pd_monotonic_us();
    return *clock_us - before;
}

static vmm_link link_of(const bare *self)
{
    return (vmm_link){.folder = self->folder,
                      .exit_fd = self->exit_fd,
                      .deadline_ms = pd_monotonic_ms() + SESSION_PATIENCE_MS,
                      .shape = self->job->shape};
}

static int drive(const bare *self, int64_t clock_us, bare_sample *sample, pd_error *err)
{
    const bare_job *job = self->job;
    vmm_link link = link_of(self);
    int stream;
    if (qemu_driver.restore(&link, self->parts[PART_STATE], err) < 0 ||
        qemu_driver.connect(&link, &stream, err) < 0)
        return -1;
    sample->restore_us = lap(&clock_us);
    pd_auto(session) session *guest = session_new(stream, err);
    if (!guest || session_activate(guest, job->user, job->workdir, err) < 0)
        return -1;
    sample->activate_us = lap(&clock_us);
    command_result result;
    if (session_run(guest, job->command, &result, err) < 0)
        return -1;
    sample->command_us = lap(&clock_us);
    sample->exit_code = result.exit_code;
    return 0;
}

int bare_start(bare *self, bare_sample *sample, pd_error *err)
{
    if (listen_anew(self->folder, QEMU_MONITOR_SOCKET, &self->fds[FD_MONITOR], err) < 0 ||
        listen_anew(self->folder, QEMU_CHANNEL_SOCKET, &self->fds[FD_CHANNEL], err) < 0)
        return -1;
    lseek(self->parts[PART_STATE], 0, SEEK_SET);
    int64_t start_us = pd_monotonic_us();
    if ((self->pid = fork()) < 0)
        return pd_fail_errno(err, errno, "cannot start QEMU");
    if (self->pid == 0)
        become_qemu(self);
    self->exit_fd = pidfd_open(self->pid, 0);
    return drive(self, start_us, sample, err);
}

static qmp *prepare_migration(const vmm_link *link, int file, pd_error *err)
{
    int fd;
    if (link_connect(link, QEMU_MONITOR_SOCKET, &fd, err) < 0)
        return NULL;
    pd_auto(qmp) qmp *monitor = qmp_open(link, fd, err);
    if (!monitor ||
        qmp_execute(monitor, "migrate-set-capabilities",
                    "{\"capabilities\":[{\"capability\":\"events\",\"state\":true}]}", -1,
                    err) < 0 ||
        qmp_execute(monitor, "migrate-set-parameters", "{\"max-bandwidth\":1099511627776}", -1,
                    err) < 0 ||
        qmp_execute(monitor, "getfd", "{\"fdname\":\"save\"}", file, err) < 0)
        return NULL;
    return pd_take(monitor);
}

int bare_save(bare *self, int64_t *stall_us, int64_t *bytes, pd_error *err)
{
    vmm_link link = link_of(self);
    pd_autoclose int file = -1;
    if (make_plain_file(self, &file, err) < 0)
        return -1;
    pd_auto(qmp) qmp *monitor = prepare_migration(&link, file, err);
    int64_t clock_us = pd_monotonic_us();
    if (!monitor || qmp_execute(monitor, "stop", NULL, -1, err) < 0 ||
        qmp_execute(monitor, "migrate", "{\"uri\":\"fd:save\"}", -1, err) < 0 ||
        qmp_await_migration(monitor, err) < 0)
        return -1;
    *stall_us = lap(&clock_us);
    *bytes = lseek(file, 0, SEEK_END);
    /* QEMU reports the end just before it can be continued. */
    while (qmp_execute(monitor, "cont", NULL, -1, NULL) < 0)
        if (link_pause(&link, 10, err) < 0)
            return -1;
    return 0;
}

int bare_end(bare *self, pd_error *err)
{
    kill_vmm(self);
    return mirror_file(self->parts[PART_DISK], self->fds[FD_DISK], err);
}
