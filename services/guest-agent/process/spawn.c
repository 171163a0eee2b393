#include "services/guest-agent/process/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "common/base/reason.h"

enum { CHILD_STACK_SIZE = 16 * 1024 };

enum stage { STAGE_SETUP, STAGE_DIRECTORY, STAGE_PROGRAM };

/* The child shares the agent's memory until it runs its program, and reports through this. */
struct child {
    const struct plan *plan;
    struct cgroup *cgroup;
    const struct stdio *stdio;
    bool on_terminal;
    enum stage stage;
    int errnum;
};

void stdio_close(struct stdio *stdio)
{
    for (size_t i = 0; i < PD_COUNT(stdio->fds); i++)
        pd_close(&stdio->fds[i]);
}

int terminal_size(const TerminalSize *size, struct winsize *out, pd_error *err)
{
    if (!size || size->columns > UINT16_MAX || size->rows > UINT16_MAX)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a terminal needs a size, of at most %d columns and rows", UINT16_MAX);
    *out = (struct winsize){.ws_row = size->rows ? size->rows : 24,
                            .ws_col = size->columns ? size->columns : 80};
    return 0;
}

static int use_utf8(int terminal)
{
    struct termios modes;
    if (tcgetattr(terminal, &modes) < 0)
        return -1;
    modes.c_iflag |= IUTF8;
    return tcsetattr(terminal, TCSANOW, &modes);
}

static int open_terminal(const TerminalSize *wanted, const struct user *user, struct stdio *ours,
                         struct stdio *theirs, pd_error *err)
{
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    struct winsize size;
    if (terminal_size(wanted, &size, err) < 0)
        return -1;
    int master = ours->fds[STDOUT_FILENO] = open("/dev/ptmx", flags);
    if (master < 0 || ioctl(master, TIOCSPTLCK, &(int){0}) < 0 ||
        ioctl(master, TIOCSWINSZ, &size) < 0)
        return pd_fail_errno(err, errno, "cannot open a terminal");
    ours->fds[STDIN_FILENO] = fcntl(master, F_DUPFD_CLOEXEC, 0);
    int slave = theirs->fds[STDIN_FILENO] = ioctl(master, TIOCGPTPEER, flags);
    if (ours->fds[STDIN_FILENO] < 0 || slave < 0 || use_utf8(slave) < 0 ||
        fchown(slave, user->uid, (gid_t)-1) < 0)
        return pd_fail_errno(err, errno, "cannot set up the terminal");
    return 0;
}

/* The pipe is the user's, or opening /dev/stdout would be denied. */
static int open_pipe(int *reader, int *writer, const struct user *user)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    *reader = ends[0];
    *writer = ends[1];
    return fchown(*reader, user->uid, user->gid);
}

static int open_pipes(bool open_stdin, const struct user *user, struct stdio *ours,
                      struct stdio *theirs, pd_error *err)
{
    if (open_pipe(&ours->fds[STDOUT_FILENO], &theirs->fds[STDOUT_FILENO], user) < 0 ||
        open_pipe(&ours->fds[STDERR_FILENO], &theirs->fds[STDERR_FILENO], user) < 0)
        return pd_fail_errno(err, errno, "cannot make the command's pipes");
    if (!open_stdin)
        theirs->fds[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    /* Where a user has removed /dev/null, a closed pipe does as well. */
    if (theirs->fds[STDIN_FILENO] < 0 &&
        open_pipe(&theirs->fds[STDIN_FILENO], &ours->fds[STDIN_FILENO], user) < 0)
        return pd_fail_errno(err, errno, "cannot make the command's stdin");
    if (!open_stdin)
        pd_close(&ours->fds[STDIN_FILENO]);
    return 0;
}

static int set_up(const struct child *child)
{
    if (cgroup_join(child->cgroup) < 0 || setsid() < 0 ||
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0}) < 0)
        return -1;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(child->stdio->fds[child->on_terminal ? STDIN_FILENO : fd], fd) < 0)
            return -1;
    if (child->on_terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
        return -1;
    /* The C library's wrappers would change the ids of the agent's threads too. */
    const struct plan *plan = child->plan;
    if (syscall(SYS_setgroups, plan->group_count, plan->groups) < 0 ||
        syscall(SYS_setgid, plan->user.gid) < 0 || syscall(SYS_setuid, plan->user.uid) < 0)
        return -1;
    sigset_t none;
    sigemptyset(&none);
    return sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Returns only if no program runs, with errno set as a shell's search would leave it. */
static void run_program(const struct plan *plan)
{
    int cause = ENOENT;
    for (char **program = plan->programs; *program; program++) {
        execve(*program, plan->argv, plan->environment);
        if (errno != ENOENT && errno != ENOTDIR && errno != EACCES)
            return;
        if (errno == EACCES && access(*program, F_OK) == 0)
            cause = EACCES;
    }
    errno = cause;
}

static int run_child(void *user)
{
    struct child *child = user;
    if (set_up(child) == 0) {
        child->stage = STAGE_DIRECTORY;
        if (chdir(child->plan->directory) == 0 || !child->plan->directory_required) {
            child->stage = STAGE_PROGRAM;
            run_program(child->plan);
        }
    }
    child->errnum = errno;
    return 127;
}

static int explain(const struct child *child, pd_error *err)
{
    const struct plan *plan = child->plan;
    if (child->stage == STAGE_SETUP)
        return pd_fail_errno(err, child->errnum, "cannot set up the process");
    if (child->stage == STAGE_DIRECTORY && child->errnum == ENOENT)
        return pd_fail(err, PD_INVALID_ARGUMENT, "the working directory '%s' does not exist",
                       plan->directory);
    if (child->stage == STAGE_DIRECTORY)
        return pd_fail_errno(err, child->errnum, "%s cannot enter the working directory '%s'",
                             plan->user.name, plan->directory);
    if (child->errnum == ENOENT)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_COMMAND_NOT_FOUND,
                              "command not found: '%s'; check its name, PATH and any #! line",
                              plan->argv[0]);
    if (child->errnum == ENOEXEC)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "'%s' is not a program for this machine; a script needs a #! line",
                       plan->argv[0]);
    return pd_fail_errno(err, child->errnum, "cannot run '%s'", plan->argv[0]);
}

int spawn(const Command *command, const struct plan *plan, struct cgroup *cgroup,
          _Atomic pid_t *pid, struct stdio *ours, pd_error *err)
{
    pd_cleanup(stdio_close) struct stdio theirs = STDIO_NONE;
    if (command->terminal ? open_terminal(command->terminal, &plan->user, ours, &theirs, err) < 0
                          : open_pipes(command->open_stdin, &plan->user, ours, &theirs, err) < 0)
        return -1;

    /* Unlike fork, this copies no page tables and leaves the agent no pages to fault in again. */
    alignas(16) char stack[CHILD_STACK_SIZE];
    struct child child = {plan, cgroup, &theirs, command->terminal != NULL};
    if (clone(run_child, stack + sizeof stack,
              CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID | SIGCHLD, &child, pid) < 0)
        return pd_fail_errno(err, errno, "cannot start a process");
    return child.errnum ? explain(&child, err) : 0;
}
