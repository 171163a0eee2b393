/* QEMU, on KVM or emulating. Its command line (launch/qemu_command.c) has done most of the work. */
#include "services/host-worker/runtime/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "services/host-worker/launch/qemu_command.h"
#include "services/host-worker/runtime/qemu/qmp.h"

static qmp *open_monitor(const vmm_link *link, pd_error *err)
{
    int fd;
    return link_connect(link, QEMU_MONITOR_SOCKET, &fd, err) < 0 ? NULL : qmp_open(link, fd, err);
}

static void leave(void *monitor)
{
    qmp_close(monitor);
}

static int attend(vmm_link *link, pd_error *err)
{
    link->leave = leave;
    return (link->attended = open_monitor(link, err)) ? 0 : -1;
}

/* That of the link, or else a new one, which is the caller's `*own`. */
static qmp *use_monitor(const vmm_link *link, qmp **own, pd_error *err)
{
    return link->attended ? link->attended : (*own = open_monitor(link, err));
}

static int run(const vmm_link *link, const char *command, pd_error *err)
{
    pd_auto(qmp) qmp *own = NULL;
    qmp *monitor = use_monitor(link, &own, err);
    return monitor ? qmp_execute(monitor, command, NULL, -1, err) : -1;
}

static int stop(const vmm_link *link, pd_error *err)
{
    return run(link, "stop", err);
}

static int resume(const vmm_link *link, pd_error *err)
{
    return run(link, "cont", err);
}

/* If the guest was saved with output waiting for the host, QEMU tries to send that as it loads, to
 * nobody, and then sends nothing more until a connection has closed. */
static int unblock_channel(const vmm_link *link, pd_error *err)
{
    pd_autoclose int fd = -1;
    return link_connect(link, QEMU_CHANNEL_SOCKET, &fd, err);
}

static int restore(const vmm_link *link, int state_fd, pd_error *err)
{
    pd_auto(qmp) qmp *monitor = open_monitor(link, err);
    if (!monitor || qmp_execute(monitor, "getfd", "{\"fdname\":\"state\"}", state_fd, err) < 0 ||
        qmp_execute(monitor, "migrate-incoming", "{\"uri\":\"fd:state\"}", -1, err) < 0)
        return -1;
    return qmp_await_resume(monitor, err) < 0 ? -1 : unblock_channel(link, err);
}

/* Despite its name, the command needs no Xen. Unlike a migration, it leaves RAM out however that
 * is mapped, so a clone's state has the same form as a template's. */
static int save(const vmm_link *link, int *state_fd, pd_error *err)
{
    pd_autoclose int state = memfd_create("state", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    pd_autofree char *path = pd_format("/proc/self/fd/%d", state);
    pd_autoclose int writer = state < 0 ? -1 : open(path, O_WRONLY | O_CLOEXEC);
    if (writer < 0)
        return pd_fail_errno(err, errno, "cannot make a file for the devices' state");
    pd_auto(qmp) qmp *own = NULL;
    qmp *monitor = use_monitor(link, &own, err);
    if (!monitor || qmp_execute(monitor, "stop", NULL, -1, err) < 0 ||
        qmp_execute(monitor, "add-fd", "{\"fdset-id\":9}", writer, err) < 0 ||
        qmp_execute(monitor, "xen-save-devices-state",
                    "{\"filename\":\"/dev/fdset/9\",\"live\":false}", -1, err) < 0 ||
        qmp_execute(monitor, "remove-fd", "{\"fdset-id\":9}", -1, err) < 0)
        return -1;
    /* QEMU closes its descriptor only later. */
    if (fcntl(state, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0)
        return pd_fail_errno(err, errno, "cannot seal the devices' state");
    *state_fd = pd_take_fd(&state);
    return 0;
}

static int connect_channel(const vmm_link *link, int *fd, pd_error *err)
{
    return link_connect(link, QEMU_CHANNEL_SOCKET, fd, err);
}

const vm_driver qemu_driver = {
    .boot = resume, /* it starts by itself, and answers once it has */
    .restore = restore,
    .save = save,
    .stop = stop,
    .resume = resume,
    .attend = attend,
    .connect = connect_channel,
};
