#include "services/host-worker/helper/pager_keeper.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/confine/child.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/pager/launch.h"

enum { FD_PROGRAM = PAGER_FD_DATA + 1, FD_COUNT, MIN_START_INTERVAL_MS = 250 };

struct pager_keeper {
    const host *owner;
    pd_loop *loop;
    int fds[FD_PROGRAM]; /* by the pager's numbers, from PAGER_FD_FUSE on */
    int pidfd;
    pd_watch *exit_watch;
    pd_timer *restart;
    int64_t started_ms;
};

static _Noreturn void become_pager(const pager_keeper *keeper, int program)
{
    const host *owner = keeper->owner;
    int fds[FD_COUNT] = {open("/dev/null", O_RDONLY), STDERR_FILENO, STDERR_FILENO};
    for (int fd = PAGER_FD_FUSE; fd < FD_PROGRAM; fd++)
        fds[fd] = keeper->fds[fd];
    fds[FD_PROGRAM] = program;
    pd_error err;
    pd_child_detach();
    if (pd_child_arrange_fds(fds, FD_COUNT, &err) < 0 ||
        pd_child_drop_privileges(owner->pager.uid, owner->pager.gid, &err) < 0)
        pd_child_die(&err);
    /* By descriptor, because the pager's user may have no way into the programs' folder. */
    char *argv[] = {PAGER_PROGRAM, pd_format("%u", owner->worker.uid), NULL};
    if (chdir("/") == 0 && fcntl(FD_PROGRAM, F_SETFD, FD_CLOEXEC) == 0)
        fexecve(FD_PROGRAM, argv, environ);
    pd_error_set_errno(&err, errno, "cannot run " PAGER_PROGRAM);
    pd_child_die(&err);
}

static void pager_ended(void *user)
{
    pager_keeper *keeper = user;
    siginfo_t ending = {0};
    if (waitid(P_PIDFD, (id_t)keeper->pidfd, &ending, WEXITED | WNOHANG) == 0)
        pd_log_warn("the pager ended with %s %d; starting another",
                    ending.si_code == CLD_EXITED ? "code" : "signal", ending.si_status);
    else
        pd_log_warn("the pager ended; starting another");
    pd_watch_free(pd_take(keeper->exit_watch));
    pd_close(&keeper->pidfd);
    int64_t delay = keeper->started_ms + MIN_START_INTERVAL_MS - pd_monotonic_ms();
    pd_timer_start(keeper->restart, PD_MAX(delay, 0));
}

static int watch_pager(pager_keeper *keeper, pd_error *err)
{
    keeper->exit_watch = pd_watch_new(keeper->loop, keeper->pidfd, pager_ended, keeper, err);
    if (!keeper->exit_watch)
        return -1;
    pd_watch_want(keeper->exit_watch, true, false);
    return 0;
}

static int open_program(int *fd, pd_error *err)
{
    pd_autofree char *path = pd_sibling_program(PAGER_PROGRAM);
    *fd = open(path, O_PATH | O_CLOEXEC);
    return *fd < 0 ? pd_fail_errno(err, errno, "the pager must be installed as %s", path) : 0;
}

static int start_pager(pager_keeper *keeper, pd_error *err)
{
    pd_autoclose int program = -1;
    if (open_program(&program, err) < 0 ||
        cgroup_make(&keeper->owner->groups, PAGER_CGROUP, err) < 0 ||
        cgroup_favour(&keeper->owner->groups, PAGER_CGROUP, err) < 0)
        return -1;
    keeper->started_ms = pd_monotonic_ms();
    pid_t pid = cgroup_fork(&keeper->owner->groups, PAGER_CGROUP, 0, &keeper->pidfd, err);
    if (pid == 0)
        become_pager(keeper, program);
    if (pid > 0 && watch_pager(keeper, err) == 0)
        return 0;
    pidfd_send_signal(keeper->pidfd, SIGKILL, NULL, 0);
    pd_close(&keeper->pidfd);
    return -1;
}

static void restart_pager(void *user)
{
    pager_keeper *keeper = user;
    pd_error err;
    if (start_pager(keeper, &err) < 0) {
        pd_log_error("%s", err.message);
        pd_timer_start(keeper->restart, MIN_START_INTERVAL_MS);
    }
}

void pager_unmount(const char *host_dir)
{
    pd_autofree char *path = pd_format("%s/" HOST_MOUNT_DIR, host_dir);
    while (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        continue;
}

static int mount_anew(pager_keeper *keeper, pd_error *err)
{
    const host *owner = keeper->owner;
    int *fds = keeper->fds;
    pager_unmount(owner->dir);
    if ((fds[PAGER_FD_FUSE] = open("/dev/fuse", O_RDWR | O_CLOEXEC)) < 0 ||
        (fds[PAGER_FD_MEMORY] = memfd_create(PAGER_PROGRAM, MFD_CLOEXEC)) < 0 ||
        (fds[PAGER_FD_DATA] =
             openat(owner->dir_fd, HOST_PAGER_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return pd_fail_errno(err, errno, "cannot open the pager's descriptors");
    if (host_listen(owner, owner->dir_fd, HOST_PAGER_SOCKET, SOCK_SEQPACKET, &fds[PAGER_FD_CONTROL],
                    err) < 0)
        return -1;
    pd_autofree char *path = pd_format("%s/" HOST_MOUNT_DIR, owner->dir);
    pd_autofree char *options = pd_format(PAGER_MOUNT_OPTIONS, fds[PAGER_FD_FUSE]);
    /* Root opens and gives away files here, so a link that the pager made up must lead nowhere. */
    unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_NOSYMFOLLOW;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) ||
        mount("paddock", path, PAGER_MOUNT_TYPE, flags, options) < 0)
        return pd_fail_errno(err, errno, "cannot mount FUSE on %s", path);
    return 0;
}

static void close_fds(pager_keeper *keeper)
{
    for (int fd = PAGER_FD_FUSE; fd < FD_PROGRAM; fd++)
        pd_close(&keeper->fds[fd]);
    pd_close(&keeper->pidfd);
}

/* Leaves `pidfd` at -1 if no pager lives. */
static int take_over(pager_keeper *keeper, pid_t *pid, pd_error *err)
{
    enum { DYING_WAIT_MS = 2000 };
    if (!(*pid = cgroup_find_process(&keeper->owner->groups, PAGER_CGROUP, &keeper->pidfd)))
        return 0;
    for (int fd = PAGER_FD_FUSE; fd < FD_PROGRAM; fd++) {
        if ((keeper->fds[fd] = pidfd_getfd(keeper->pidfd, fd, 0)) >= 0)
            continue;
        int cause = errno;
        if (!pd_child_has_ended(keeper->pidfd, DYING_WAIT_MS))
            return pd_fail_errno(err, cause, "cannot take over from the running pager");
        close_fds(keeper);
        break;
    }
    return 0;
}

static bool differs(pid_t pid, const char *entry, const char *own)
{
    pd_autofree char *path = pd_format("/proc/%d/%s", pid, entry);
    struct stat theirs, ours;
    return stat(path, &theirs) == 0 && stat(own, &ours) == 0 &&
           (theirs.st_dev != ours.st_dev || theirs.st_ino != ours.st_ino);
}

/* Whether it is of another release, or keeps the mounts of an earlier helper's container alive. */
static bool is_outdated(pid_t pager)
{
    pd_autofree char *program = pd_sibling_program(PAGER_PROGRAM);
    return differs(pager, "exe", program) || differs(pager, "ns/mnt", "/proc/self/ns/mnt");
}

/* The new one starts first and waits for the old, so the mount never depends on the helper alone.
 */
static int replace_pager(pager_keeper *keeper, pd_error *err)
{
    pd_autoclose int old = pd_take_fd(&keeper->pidfd);
    if (start_pager(keeper, err) < 0)
        return pd_wrap(err, "cannot replace the pager of an earlier helper");
    pd_log_info("replacing the pager of an earlier helper");
    pidfd_send_signal(old, SIGKILL, NULL, 0);
    return 0;
}

pager_keeper *pager_keeper_new(pd_loop *loop, const host *owner, bool *remounted, pd_error *err)
{
    pd_auto(pager_keeper) pager_keeper *keeper = pd_new(pager_keeper);
    *keeper = (pager_keeper){.owner = owner, .loop = loop, .pidfd = -1};
    keeper->restart = pd_timer_new(loop, restart_pager, keeper);
    for (int fd = 0; fd < FD_PROGRAM; fd++)
        keeper->fds[fd] = -1;
    pid_t running;
    if (take_over(keeper, &running, err) < 0)
        return NULL;
    *remounted = keeper->pidfd < 0;
    if (!*remounted) {
        int result = is_outdated(running) ? replace_pager(keeper, err) : watch_pager(keeper, err);
        return result < 0 ? NULL : pd_take(keeper);
    }
    if (mount_anew(keeper, err) == 0 && start_pager(keeper, err) == 0)
        return pd_take(keeper);
    pager_unmount(owner->dir);
    cgroups_destroy(&owner->groups, NULL);
    return NULL;
}

void pager_keeper_free(pager_keeper *keeper)
{
    if (keeper->exit_watch)
        pd_watch_free(keeper->exit_watch);
    pd_timer_free(keeper->restart);
    close_fds(keeper);
    free(keeper);
}
