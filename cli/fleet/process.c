#include "cli/fleet/process.h"

#include <errno.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/frame/command.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"

#define SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

enum { KILL_WAIT_MS = 10000, MAX_OUTPUT = 1 << 20, STATE_FIELD = 3, START_TIME_FIELD = 22 };

/* Other PADDOCK_* variables would override the settings that were written for a service. */
static const char *const inherited[] = {
    "ASAN_OPTIONS",      "LSAN_OPTIONS",       "TSAN_OPTIONS",      "UBSAN_OPTIONS",
    "PADDOCK_LOG_LEVEL", "PADDOCK_LOG_FORMAT", "PADDOCK_LOG_CALLS",
};

static size_t count_words(const char *const *words)
{
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

const char **join_words(pd_arena *arena, const char *const *first, const char *const *second)
{
    size_t first_count = count_words(first);
    size_t count = first_count + count_words(second);
    const char **joined = pd_arena_array(arena, count + 1, sizeof *joined);
    for (size_t i = 0; i < count; i++)
        joined[i] = i < first_count ? first[i] : second[i - first_count];
    return joined;
}

static char *search_path(void)
{
    const char *path = getenv("PATH");
    return pd_text_empty(path) ? pd_strdup(SYSTEM_PATH) : pd_format("%s:" SYSTEM_PATH, path);
}

char *find_program(const char *name)
{
    pd_autofree char *path = search_path();
    char *rest = path;
    for (const char *dir; (dir = strsep(&rest, ":"));) {
        pd_autofree char *candidate = pd_format("%s/%s", dir, name);
        if (dir[0] == '/' && access(candidate, X_OK) == 0)
            return pd_take(candidate);
    }
    return NULL;
}

static char **child_environment(const launch *what, pd_arena *arena)
{
    pd_autofree char *path = search_path();
    char **variables = pd_arena_array(arena, PD_COUNT(inherited) + 3, sizeof(char *));
    char **next = variables;
    *next++ = pd_arena_format(arena, "PATH=%s", path);
    for (size_t i = 0; i < PD_COUNT(inherited); i++) {
        const char *value = getenv(inherited[i]);
        if (value)
            *next++ = pd_arena_format(arena, "%s=%s", inherited[i], value);
    }
    *next = (char *)what->variable;
    return variables;
}

/* Returns only if it fails. The parent may have threads, so this takes no lock. */
static void become(const launch *what, const int standard[3], char **environment)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    if (setsid() < 0 || chdir(what->directory ? what->directory : "/") < 0 ||
        sigprocmask(SIG_SETMASK, &none, NULL) < 0)
        return;
    for (int fd = 0; fd < 3; fd++)
        if (dup2(standard[fd] < 0 ? open("/dev/null", O_RDWR) : standard[fd], fd) < 0)
            return;
    const account *user = what->user;
    if (close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) < 0 ||
        (user && (setgroups(0, NULL) < 0 || setgid(user->gid) < 0 || setuid(user->uid) < 0)))
        return;
    execve(what->argv[0], (char *const *)what->argv, environment);
}

pid_t process_start(const launch *what, int in, int out, int errors, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    char **environment = child_environment(what, &arena);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return pd_fail_errno(err, errno, "cannot make a pipe");
    pd_autoclose int failure_out = ends[0];
    pd_autoclose int failure_in = ends[1];

    pid_t pid = fork();
    if (pid == 0) {
        become(what, (int[]){in, out, errors}, environment);
        (void)!write(failure_in, &(int){errno}, sizeof(int));
        _exit(CLI_EXIT_NOT_FOUND);
    }
    int cause = errno;
    pd_close(&failure_in);
    if (pid > 0 && read(failure_out, &cause, sizeof cause) == 0)
        return pid;
    if (pid > 0)
        process_wait(pid);
    return pd_fail_errno(err, cause, "cannot run %s", what->argv[0]);
}

int process_wait(pid_t pid)
{
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return CLI_EXIT_FAILURE;
    return WIFSIGNALED(status) ? CLI_EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

char *most_telling_line(const char *output)
{
    pd_autofree char *copy = pd_strdup(output);
    const char *best = "it wrote nothing";
    bool best_is_alarming = false;
    char *rest = copy;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        bool alarming = strcasestr(line, "error") || strstr(line, "FATAL") || strstr(line, "[FTL]");
        if (*line && (alarming || !best_is_alarming)) {
            best = line;
            best_is_alarming = alarming;
        }
    }
    return pd_strdup(best);
}

int process_run(const launch *what, const char *input, pd_error *err)
{
    input = input ? input : "";
    pd_autoclose int in = memfd_create("input", MFD_CLOEXEC);
    if (in < 0 || pwrite(in, input, strlen(input), 0) < 0)
        return pd_fail_errno(err, errno, "cannot make a temporary file");
    return process_run_between(what, in, -1, err);
}

int process_run_between(const launch *what, int in, int out, pd_error *err)
{
    pd_autoclose int errors = memfd_create("output", MFD_CLOEXEC);
    if (errors < 0)
        return pd_fail_errno(err, errno, "cannot make a temporary file");
    pid_t pid = process_start(what, in, out < 0 ? errors : out, errors, err);
    if (pid < 0)
        return -1;
    int status = process_wait(pid);
    if (status == 0)
        return 0;

    pd_autobuffer pd_buffer output = {0};
    pd_autofree char *path = pd_format("/proc/self/fd/%d", errors);
    pd_file_read(AT_FDCWD, path, MAX_OUTPUT, &output, NULL);
    pd_autofree char *cause = most_telling_line(pd_buffer_text(&output));
    return pd_fail(err, PD_INTERNAL, "%s ended with status %d: %s", what->argv[0], status, cause);
}

bool parse_process_stat(const char *line, unsigned long long *start_ticks)
{
    /* The program's name is in parentheses, and may hold any character. */
    const char *space = strrchr(line, ')');
    if (!space || *++space != ' ' || strchr("ZX", space[1]))
        return false;
    for (int field = STATE_FIELD; space && field < START_TIME_FIELD; field++)
        space = strchr(space + 1, ' ');
    if (space)
        *start_ticks = strtoull(space, NULL, 10);
    return space;
}

bool process_identify(pid_t pid, process_id *id)
{
    pd_autofree char *path = pd_format("/proc/%d/stat", pid);
    pd_autobuffer pd_buffer stat = {0};
    pd_autobuffer pd_buffer boot = {0};
    *id = (process_id){.pid = pid};
    if (pd_file_read(AT_FDCWD, path, PD_KIB, &stat, NULL) < 0 ||
        pd_file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", PD_KIB, &boot, NULL) < 0)
        return false;
    pd_buffer_truncate(&boot, strcspn(pd_buffer_text(&boot), "\n"));
    pd_text_copy(id->boot_id, sizeof id->boot_id, pd_buffer_text(&boot));
    return parse_process_stat(pd_buffer_text(&stat), &id->start_ticks);
}

bool process_lives(const process_id *id)
{
    process_id now;
    return process_identify(id->pid, &now) && now.start_ticks == id->start_ticks &&
           pd_text_equal(now.boot_id, id->boot_id);
}

static bool ends_within(int pidfd, int timeout_ms)
{
    int64_t deadline = pd_monotonic_ms() + timeout_ms;
    for (int64_t left = timeout_ms; left > 0; left = deadline - pd_monotonic_ms())
        if (poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, (int)left) > 0)
            return true;
    return false;
}

int process_stop(const process_id *id, int signal, int grace_ms, pd_error *err)
{
    /* Opened before the check, so that the signals reach the very process that was checked. */
    pd_autoclose int pidfd = pidfd_open(id->pid, 0);
    int cause = errno;
    if (!process_lives(id))
        return 0;
    if (pidfd < 0)
        return pd_fail_errno(err, cause, "cannot reach process %d", id->pid);
    pidfd_send_signal(pidfd, signal, NULL, 0);
    if (!ends_within(pidfd, grace_ms))
        pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
    if (!ends_within(pidfd, KILL_WAIT_MS))
        return pd_fail(err, PD_DEADLINE_EXCEEDED, "process %d outlives SIGKILL", id->pid);
    waitpid(id->pid, NULL, WNOHANG);
    return 0;
}
