#include "cli/bench/egress/load.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/fleet/process.h"
#include "cli/frame/interrupt.h"
#include "common/base/file.h"

enum { SAMPLE_MS = 10, MAX_OUTPUT = 1 << 20 };

typedef struct monitor {
    pd_timer *timer;
    pid_t generator;
    pid_t watched;
    int64_t peak_memory;
    bool over;
} monitor;

int64_t resident_memory(pid_t pid)
{
    pd_autofree char *path = pd_format("/proc/%d/statm", pid);
    pd_autobuffer pd_buffer text = {0};
    if (pd_file_read(AT_FDCWD, path, PD_KIB, &text, NULL) < 0)
        return 0;
    return strtoll(strchrnul(pd_buffer_text(&text), ' '), NULL, 10) * getpagesize();
}

/* The number that comes just before the first `suffix`, or -1. */
static double number_before(const char *output, const char *suffix)
{
    const char *end = strstr(output, suffix);
    const char *start = end;
    while (start && start > output && strchr("0123456789.", start[-1]))
        start--;
    return start == end ? -1 : strtod(start, NULL);
}

int load_parse(const char *output, load_result *result, pd_error *err)
{
    double rate = number_before(output, " req/s,");
    double succeeded = number_before(output, " succeeded,");
    double failed = number_before(output, " failed,");
    if (rate < 0 || succeeded < 0 || failed < 0) {
        pd_autofree char *line = most_telling_line(output);
        return pd_fail(err, PD_INTERNAL, "h2load gave no report: %s", line);
    }
    if (succeeded == 0 || failed > 0)
        return pd_fail(
            err, PD_INTERNAL,
            "%.0f requests succeeded and %.0f failed, %.0f with status 4xx and %.0f with "
            "5xx",
            succeeded, failed, number_before(output, " 4xx"), number_before(output, " 5xx"));
    result->rate = (int64_t)rate;
    result->body_bytes = (int64_t)number_before(output, ") data");
    return 0;
}

/* A child is born in the namespace of the thread that starts it. */
static pid_t start_in_network(const launch *what, int network, int out, pd_error *err)
{
    if (network < 0)
        return process_start(what, -1, out, out, err);
    pd_autoclose int home = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    if (home < 0 || setns(network, CLONE_NEWNET) < 0)
        return pd_fail_errno(err, errno, "cannot enter the sandbox's network namespace");
    pid_t pid = process_start(what, -1, out, out, err);
    pd_assert(setns(home, CLONE_NEWNET) == 0);
    return pid;
}

static void sample(void *user)
{
    monitor *m = user;
    int64_t memory = m->watched ? resident_memory(m->watched) : 0;
    m->peak_memory = PD_MAX(m->peak_memory, memory);
    if (cli_interrupt())
        kill(m->generator, SIGKILL);
    m->over = waitpid(m->generator, NULL, WNOHANG) != 0;
    pd_timer_start(m->timer, SAMPLE_MS);
}

int load_run(pd_loop *loop, const load *what, load_result *result, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const char *words[] = {
        what->program,
        what->url,
        pd_arena_format(&arena, "--connect-to=%s", what->way.address),
        pd_arena_format(&arena, "--header=authorization: Bearer %s", what->way.credential),
        "--connection-inactivity-timeout=30",
        what->http2 ? NULL : "--h1",
        NULL,
    };
    pd_autoclose int out = memfd_create("output", MFD_CLOEXEC);
    if (out < 0)
        return pd_fail_errno(err, errno, "cannot make a temporary file");
    const launch generator = {.argv = join_words(&arena, words, what->options)};
    monitor m = {.generator = start_in_network(&generator, what->way.network, out, err),
                 .watched = what->watched};
    if (m.generator < 0)
        return -1;
    m.timer = pd_timer_new(loop, sample, &m);
    for (sample(&m); !m.over;)
        pd_loop_turn(loop);
    pd_timer_free(m.timer);

    result->peak_memory = m.peak_memory;
    pd_autobuffer pd_buffer output = {0};
    if (cli_check_interrupt(err) < 0 ||
        pd_file_read(AT_FDCWD, pd_arena_format(&arena, "/proc/self/fd/%d", out), MAX_OUTPUT,
                     &output, err) < 0)
        return -1;
    return load_parse(pd_buffer_text(&output), result, err);
}
