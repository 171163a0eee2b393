/* Real servers for tests. Each ends with the test program at the latest. */
#pragma once

#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "tests/unit/scratch.h"

/* Fails the test unless `condition` comes true within a minute. */
#define await_true(condition)                                                                      \
    for (int64_t give_up_ms = pd_monotonic_ms() + 60000; !(condition); pd_sleep_ms(10))            \
        if (pd_monotonic_ms() > give_up_ms)                                                        \
    fail_msg("waited in vain for %s", #condition)

/* Postgres refuses to run as root, so under root every server is `nobody`. */
static inline void daemon_take_over(const char *folder)
{
    const struct passwd *nobody = getpwnam("nobody");
    if (geteuid() == 0 &&
        (!nobody || chown(folder, nobody->pw_uid, nobody->pw_gid) < 0 || setgroups(0, NULL) < 0 ||
         setgid(nobody->pw_gid) < 0 || setuid(nobody->pw_uid) < 0))
        _exit(126);
}

/* Runs in `folder`, and writes its output to the file `log` there. */
static inline pid_t daemon_start(const char *folder, const char *const *argv, bool unprivileged)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid > 0)
        return pid;
    if (unprivileged)
        daemon_take_over(folder);
    int log = chdir(folder) == 0 ? open("log", O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;
    if (dup2(log, STDOUT_FILENO) >= 0 && dup2(log, STDERR_FILENO) >= 0 &&
        prctl(PR_SET_PDEATHSIG, SIGQUIT) == 0)
        execv(argv[0], (char *const *)argv);
    _exit(127);
}

/* A `signal_number` of 0 only waits. Returns the status as waitpid gives it. */
static inline int daemon_stop(pid_t pid, int signal_number)
{
    int status;
    assert_int_equal(kill(pid, signal_number), 0);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    return status;
}
