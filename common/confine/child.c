#include "common/confine/child.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MAX_ARRANGED = 16 };

pid_t pd_child_fork(uint64_t namespaces, int *pidfd, pd_error *err)
{
    struct clone_args args = {.flags = namespaces | (pidfd ? CLONE_PIDFD : 0),
                              .pidfd = (uintptr_t)pidfd,
                              .exit_signal = SIGCHLD};
    pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof args);
    return pid < 0 ? pd_fail_errno(err, errno, "cannot start a process") : pid;
}

void pd_child_die(const pd_error *err)
{
    dprintf(STDERR_FILENO, "%s\n", err->message);
    _exit(1);
}

void pd_child_detach(void)
{
    setsid();
    umask(077);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int pd_child_arrange_fds(const int *fds, size_t count, pd_error *err)
{
    /* All go out of the way first, since one may sit where another belongs. */
    int moved[MAX_ARRANGED];
    pd_assert(count <= MAX_ARRANGED);
    for (size_t i = 0; i < count; i++)
        if ((moved[i] = fcntl(fds[i], F_DUPFD, (int)count)) < 0)
            return pd_fail_errno(err, errno, "cannot copy a descriptor");
    for (size_t i = 0; i < count; i++)
        if (dup2(moved[i], (int)i) < 0)
            return pd_fail_errno(err, errno, "cannot move a descriptor");
    if (close_range((unsigned)count, ~0U, 0) < 0)
        return pd_fail_errno(err, errno, "cannot close descriptors");
    return 0;
}

int pd_child_drop_privileges(uid_t uid, gid_t gid, pd_error *err)
{
    for (int capability = 0; prctl(PR_CAPBSET_READ, capability, 0, 0, 0) >= 0; capability++)
        if (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) < 0)
            return pd_fail_errno(err, errno, "cannot drop capabilities");
    /* Leaving root does not clear the inheritable set. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0 ||
        syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return pd_fail_errno(err, errno, "cannot become uid %u", uid);
    return 0;
}

bool pd_child_has_ended(int pidfd, int wait_ms)
{
    struct pollfd exit = {.fd = pidfd, .events = POLLIN};
    return pidfd < 0 || TEMP_FAILURE_RETRY(poll(&exit, 1, wait_ms)) > 0;
}
