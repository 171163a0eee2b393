#include "common/base/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"

enum { TIMEOUT_MS = 60000, READ_STEP = 4096, MAX_OUTPUT = 64 * 1024 };

static int start(const char *const *argv, const char *const *environment, int output, pid_t *pid,
                 pd_error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    int cause =
        posix_spawn(pid, argv[0], &actions, NULL, (char *const *)argv, (char *const *)environment);
    posix_spawn_file_actions_destroy(&actions);
    return cause ? pd_fail_errno(err, cause, "it cannot be run") : 0;
}

static int read_to_end(int fd, pd_buffer *out, pd_error *err)
{
    int64_t deadline = pd_monotonic_ms() + TIMEOUT_MS;
    while (out->length <= MAX_OUTPUT) {
        int64_t left = deadline - pd_monotonic_ms();
        if (left <= 0)
            return pd_fail(err, PD_DEADLINE_EXCEEDED, "it does not answer");
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, (int)left) <= 0)
            continue;
        ssize_t count = read(fd, pd_buffer_reserve(out, READ_STEP), READ_STEP);
        if (count <= 0)
            return count == 0 ? 0 : pd_fail_errno(err, errno, "its answer cannot be read");
        pd_buffer_commit(out, (size_t)count);
    }
    return pd_fail(err, PD_RESOURCE_EXHAUSTED, "it prints too much");
}

int pd_capture_output(const char *const *argv, const char *const *environment, pd_buffer *out,
                      pd_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return pd_fail_errno(err, errno, "cannot make a pipe");
    pd_autoclose int reader = ends[0];
    pid_t pid;
    int result = start(argv, environment, ends[1], &pid, err);
    close(ends[1]);
    if (result < 0)
        return -1;

    result = read_to_end(reader, out, err);
    if (result < 0)
        kill(pid, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (result == 0 && status != 0)
        return pd_fail(err, PD_FAILED_PRECONDITION, "it fails");
    return result;
}
