#include "tests/unit/pager/host.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/text.h"
#include "services/host-worker/pager/launch.h"

enum { PAGER_UID = 60000, PASSED = 4, SPARE_FD = 100, CLIENT_WAIT_MS = 60000 };

static pid_t start_pager(const int fds[PASSED])
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    for (int i = 0; i < PASSED; i++)
        dup3(fds[i], SPARE_FD + i, O_CLOEXEC);
    for (int i = 0; i < PASSED; i++)
        dup2(SPARE_FD + i, PAGER_FD_FUSE + i);
    /* Opened first: the pager's user may have no way to the build folder. */
    int program = open(PAGER_PATH, O_RDONLY | O_CLOEXEC);
    char *argv[] = {PAGER_PROGRAM, pd_format("%d", HOST_WORKER_UID), NULL};
    if (setuid(PAGER_UID) == 0)
        fexecve(program, argv, environ);
    _exit(127);
}

/* It alone holds the FUSE descriptor, and leaves when the test does or a pager dies by itself.
 * That ends the mount, so nothing can wait on it for ever. */
static _Noreturn void supervise(const int fds[PASSED], int orders)
{
    for (char order = 0;;) {
        pid_t pager = start_pager(fds);
        pd_autoclose int ended = pidfd_open(pager, 0);
        if (order && write(orders, &order, 1) != 1)
            _exit(1);
        struct pollfd events[] = {{orders, POLLIN}, {ended, POLLIN}};
        poll(events, PD_COUNT(events), -1);
        pidfd_send_signal(ended, SIGKILL, NULL, 0);
        waitpid(pager, NULL, 0);
        if (events[1].revents || read(orders, &order, 1) != 1)
            _exit(events[1].revents != 0);
    }
}

static void mount_at(const host *self, const char *name, const char *type, const char *options)
{
    pd_autofree char *path = pd_format("%s/%s", self->folder.path, name);
    assert_int_equal(mkdir(path, 0700), 0);
    assert_int_equal(mount("test", path, type, MS_NOSUID | MS_NODEV | MS_NOEXEC, options), 0);
}

static int listen_for_client(host *self)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    pd_text_format(address.sun_path, sizeof address.sun_path, "%s/control", self->folder.path);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(listen(fd, SOMAXCONN), 0);
    self->client = pager_client_new(address.sun_path, CLIENT_WAIT_MS);
    return fd;
}

const char *host_start(host *self)
{
    pd_autoclose int fuse = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (geteuid() != 0 || fuse < 0)
        return "mounting needs root and /dev/fuse";
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        return "this process may not make a mount namespace";
    self->folder = scratch_make();
    assert_int_equal(fchmod(self->folder.fd, 0755), 0);
    pd_autofree char *fuse_options = pd_format(PAGER_MOUNT_OPTIONS, fuse);
    pd_autofree char *data_options = pd_format("size=%dm,uid=%d", HOST_DATA_MIB, PAGER_UID);
    mount_at(self, "mnt", PAGER_MOUNT_TYPE, fuse_options);
    mount_at(self, "data", "tmpfs", data_options);

    pd_autoclose int memory = memfd_create("pager", MFD_CLOEXEC);
    pd_autoclose int control = listen_for_client(self);
    pd_autoclose int data = openat(self->folder.fd, "data", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
    self->supervisor = fork();
    close(pair[self->supervisor != 0]);
    if (self->supervisor == 0)
        supervise((int[]){fuse, memory, control, data}, pair[1]);
    self->orders = pair[0];
    return NULL;
}

void host_require(const char *obstacle)
{
    if (obstacle) {
        print_message("skipped: %s\n", obstacle);
        skip();
    }
}

static void unmount(const host *self, const char *name)
{
    pd_autofree char *path = pd_format("%s/%s", self->folder.path, name);
    assert_int_equal(umount2(path, MNT_DETACH), 0);
}

void host_stop(host *self)
{
    int status = -1;
    pager_client_free(self->client);
    pd_close(&self->orders);
    waitpid(self->supervisor, &status, 0);
    unmount(self, "mnt");
    unmount(self, "data");
    scratch_remove(&self->folder);
    assert_int_equal(status, 0);
}

void host_kill_pager(const host *self)
{
    char order = 'k';
    assert_int_equal(send(self->orders, &order, 1, MSG_NOSIGNAL), 1);
    assert_int_equal(read(self->orders, &order, 1), 1);
}

int host_open(const host *self, const char *id, int flags)
{
    pd_autofree char *path = pd_format("mnt/%s", id);
    return openat(self->folder.fd, path, flags | O_CLOEXEC);
}
