#include "tests/unit/mounts/bench.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/channel/mounts.h"
#include "common/message/message.h"
#include "services/guest-agent/volume/volumes.h"

#define STEP "STEP\n"
#define PRELUDE                                                                                    \
    "import errno, mmap, os, sys\n"                                                                \
    "def step():\n print('STEP', flush=True); sys.stdin.readline()\n"                              \
    "def outcome(call, *arguments):\n"                                                             \
    " try: call(*arguments); print('ok')\n"                                                        \
    " except OSError as error: print(errno.errorcode[error.errno])\n"
enum { PATIENCE_MS = 90000, TURN_MS = 5, MAX_PROGRAMS = 32 };

struct program {
    pid_t pid;
    int input, output;
    pd_buffer printed;
    bool closed;
};

test_bench bench;
static pd_loop *loop;
static pd_timer *ticker;
static struct volumes *agent;
static char folder[] = "/tmp/paddock-test-XXXXXX";
static const char *obstacle;
static int64_t deadline_ms;
static pd_arena arena; /* of one test */
static program programs[MAX_PROGRAMS];
static size_t program_count;

static void stop_loop(void *user)
{
    (void)user;
    pd_loop_stop(loop);
}

int bench_set_up_group(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_IGN);
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
        obstacle = "mounting needs root";
    else if (access("/dev/fuse", R_OK | W_OK) < 0)
        obstacle = "this machine has no /dev/fuse";
    loop = pd_loop_new();
    ticker = pd_timer_new(loop, stop_loop, NULL);
    agent = volumes_new(loop);
    return mkdtemp(folder) && chmod(folder, 0755) == 0 ? chdir(folder) : -1;
}

int bench_tear_down_group(void **state)
{
    (void)state;
    return pd_tree_remove(AT_FDCWD, folder, NULL);
}

void bench_turn(void)
{
    if (pd_monotonic_ms() > deadline_ms)
        fail_msg("what the test waits for does not happen");
    pd_timer_start(ticker, TURN_MS);
    pd_loop_run(loop);
}

pd_error bench_await(pd_stream *call)
{
    bench_until(pd_stream_status(call));
    pd_error status = *pd_stream_status(call);
    pd_stream_cancel(call);
    return status;
}

static volume_plan plan_of(const char *sandbox_id, uint32_t generation, const char *mounts)
{
    Paddock__V1__VolumeMount **list =
        pd_arena_array(&arena, PD_MOUNTS_MAX, sizeof(Paddock__V1__VolumeMount *));
    size_t count = 0;
    char *rest = pd_arena_strdup(&arena, mounts);
    for (char *word; (word = strtok_r(rest, " ", &rest)); count++) {
        list[count] = pd_message_new(&arena, &paddock__v1__volume_mount__descriptor);
        list[count]->volume_id = strsep(&word, ":");
        list[count]->path = pd_arena_format(&arena, "%s/%s", folder, strsep(&word, ":"));
        list[count]->read_only = word != NULL;
    }
    return (volume_plan){{sandbox_id, generation}, list, count};
}

pd_error bench_try_relay(const char *sandbox_id, uint32_t generation, const char *mounts)
{
    volume_relay_free(bench.relay);
    pd_stream *host, *guest;
    pd_stream_pair(loop, &host, &guest);
    const volume_plan plan = plan_of(sandbox_id, generation, mounts);
    bench.relay = volume_relay_new(host, &plan, &bench.store.peers);
    Paddock__Internal__V1__RelayVolumesRequest *first;
    assert_int_equal(pd_stream_receive(guest,
                                       &paddock__internal__v1__relay_volumes_request__descriptor,
                                       &arena, &first),
                     PD_STREAM_MESSAGE);
    volumes_serve(agent, guest, first);
    return bench_await(volume_relay_await_mounts(bench.relay));
}

void bench_relay(const char *sandbox_id, uint32_t generation, const char *mounts)
{
    pd_error status = bench_try_relay(sandbox_id, generation, mounts);
    assert_string_equal(status.code == PD_OK ? "" : status.message, "");
}

void bench_start(void)
{
    if (obstacle) {
        print_message("skipped: %s\n", obstacle);
        skip();
    }
    deadline_ms = pd_monotonic_ms() + PATIENCE_MS;
    mock_store_init(&bench.store, loop);
    bench.data = mock_store_volume(&bench.store, "data");
    bench_relay("one", 1, "data:data");
}

int bench_tear_down(void **state)
{
    (void)state;
    if (obstacle)
        return 0;
    deadline_ms = pd_monotonic_ms() + PATIENCE_MS;
    bench_relay("none", 1, "");
    assert_false(volumes_any(agent));
    volume_relay_free(pd_take(bench.relay));
    for (; program_count > 0; program_count--) {
        program *last = &programs[program_count - 1];
        if (last->pid) {
            program_signal(last, SIGKILL);
            program_await_end(last);
        }
        pd_close(&last->input);
        pd_close(&last->output);
        pd_buffer_done(&last->printed);
    }
    bench_turn();
    mock_store_done(&bench.store);
    pd_arena_done(&arena);
    return 0;
}

static program *start(const char *const *argv)
{
    int input[2], output[2];
    assert_true(program_count < MAX_PROGRAMS);
    assert_true(pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0);
    program *self = &programs[program_count++];
    *self = (program){.input = input[1], .output = output[0]};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDERR_FILENO);
    assert_int_equal(posix_spawn(&self->pid, argv[0], &actions, NULL, (char **)argv, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    fcntl(self->output, F_SETFL, O_NONBLOCK);
    return self;
}

program *python_start(const char *code)
{
    const char *whole = pd_arena_format(&arena, "%s%s", PRELUDE, code);
    return start((const char *[]){"/usr/bin/python3", "-IS", "-c", whole, NULL});
}

program *shell_start(const char *script)
{
    const char *whole =
        pd_arena_format(&arena, "export LC_ALL=C; step() { echo STEP; read -r _; }\n%s", script);
    return start((const char *[]){"/bin/bash", "-ec", whole, NULL});
}

bool program_has_printed(program *self)
{
    ssize_t count;
    while ((count = read(self->output, pd_buffer_reserve(&self->printed, PD_KIB), PD_KIB)) > 0)
        pd_buffer_commit(&self->printed, (size_t)count);
    self->closed = count == 0;
    return self->closed || strstr(pd_buffer_text(&self->printed), STEP);
}

const char *program_await(program *self)
{
    bench_until(program_has_printed(self));
    const char *text = pd_buffer_text(&self->printed);
    const char *step = strstr(text, STEP);
    char *before = pd_arena_copy(&arena, text, step ? (size_t)(step - text) : strlen(text));
    pd_buffer_truncate(&self->printed, 0);
    return before;
}

void program_go_on(program *self)
{
    assert_int_equal(write(self->input, "\n", 1), 1);
}

void program_signal(program *self, int number)
{
    assert_int_equal(kill(self->pid, number), 0);
}

int program_await_end(program *self)
{
    int status;
    bench_until(waitpid(self->pid, &status, WNOHANG) == self->pid);
    self->pid = 0;
    return status;
}

static const char *output_of(program *self)
{
    const char *printed = program_await(self);
    if (program_await_end(self) != 0)
        fail_msg("the program failed: %s", printed);
    return printed;
}

const char *shell(const char *script)
{
    return output_of(shell_start(script));
}

const char *python(const char *code)
{
    return output_of(python_start(code));
}
