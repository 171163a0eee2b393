/* A bare QEMU, with the command line that a host gives it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "services/host-worker/floor/bare.h"
#include "services/host-worker/helper/network.h"
#include "services/host-worker/helper/qemu_filter.h"
#include "services/host-worker/helper/qemu_root.h"
#include "services/host-worker/launch/protocol.h"
#include "services/host-worker/launch/qemu_command.h"
#include "services/host-worker/runtime/driver.h"
#include "services/host-worker/runtime/qemu/qmp.h"

enum { FD_DISK = 3, FD_MODULES, FD_CONSOLE, FD_TAP, FD_MONITOR, FD_CHANNEL, FD_COUNT };
_Static_assert((int)FD_COUNT <= (int)BARE_MAX_FDS, "a bare_vm holds them");

static int listen_on(int folder, const char *name, int *fd, pd_error *err)
{
    struct sockaddr_un address = socket_address_at(folder, name);
    if ((*fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) < 0 ||
        bind(*fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(*fd, 1) < 0)
        return pd_fail_errno(err, errno, "cannot listen on %s", name);
    return 0;
}

static int reopen(int original, int access, int *fd, pd_error *err)
{
    pd_autofree char *path = path_of_descriptor(original);
    *fd = open(path, access | O_CLOEXEC);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot open a copy of the snapshot") : 0;
}

static int open_descriptors(bare_vm *self, pd_error *err)
{
    const copies *files = self->job->files;
    int *fds = self->fds;
    self->fd_count = FD_COUNT;
    pd_close(&fds[QEMU_MEMORY_FD]);
    fds[FD_CONSOLE] = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (reopen(files->parts[PART_MEMORY], O_RDONLY, &fds[QEMU_MEMORY_FD], err) < 0 ||
        reopen(files->parts[PART_MODULES], O_RDONLY, &fds[FD_MODULES], err) < 0 ||
        reopen(files->parts[PART_STATE], O_RDONLY, &self->state_fd, err) < 0 ||
        reopen(files->disk, O_RDWR, &fds[FD_DISK], err) < 0 ||
        listen_on(self->folder, QEMU_MONITOR_SOCKET, &fds[FD_MONITOR], err) < 0 ||
        listen_on(self->folder, QEMU_CHANNEL_SOCKET, &fds[FD_CHANNEL], err) < 0)
        return -1;
    return network_open_tap(&fds[FD_TAP], err);
}

static int prepare(bare_vm *self, pd_error *err)
{
    const launch_host *host = self->job->host;
    pd_autofree char *firmware = qemu_find_firmware(host->vmm.program.path, err);
    if (!firmware || open_descriptors(self, err) < 0)
        return -1;
    qemu_setup setup = {
        .kvm = host->vmm.kind == PD_VMM_QEMU_KVM,
        .cpu = host->cpu,
        .machine_revision = MACHINE_REVISION,
        .restoring = true,
        .shape = self->job->shape,
        .firmware = firmware,
        .images_dir = host->images_dir,
        .memory = QEMU_MEMORY_PATH,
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

static int restore(const bare_vm *self, const vmm_link *link, int *stream, pd_error *err)
{
    if (qemu_driver.restore(link, self->state_fd, err) < 0)
        return -1;
    return qemu_driver.connect(link, stream, err);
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

/* A migration, without a sync. */
static int save(const vmm_link *link, int file, int64_t *stall_us, pd_error *err)
{
    pd_auto(qmp) qmp *monitor = prepare_migration(link, file, err);
    int64_t start_us = pd_monotonic_us();
    if (!monitor || qmp_execute(monitor, "stop", NULL, -1, err) < 0 ||
        qmp_execute(monitor, "migrate", "{\"uri\":\"fd:save\"}", -1, err) < 0 ||
        qmp_await_migration(monitor, err) < 0)
        return -1;
    *stall_us = pd_monotonic_us() - start_us;
    /* QEMU reports the end just before it can be continued. */
    while (qmp_execute(monitor, "cont", NULL, -1, NULL) < 0)
        if (link_pause(link, 10, err) < 0)
            return -1;
    return 0;
}

const bare_vmm bare_qemu = {.prepare = prepare, .restore = restore, .save = save};
