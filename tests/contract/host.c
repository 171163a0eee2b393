#include "tests/contract/host.h"

#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/confine/child.h"

#define WORKER_USER "nobody"
#define PAGER_USER "daemon"

enum { PATIENCE_MS = 120000, RETRY_MS = 20, MAX_WORDS = 24 };

test_host the_host;
static gid_t worker_gid;

void become_root(void)
{
    pd_assert(seteuid(0) == 0 && setegid(0) == 0);
}

void become_worker(void)
{
    become_root();
    pd_assert(setegid(worker_gid) == 0 && seteuid(the_host.worker_uid) == 0);
}

/* With `streams`, it has those for stdin, stdout and stderr. */
static pid_t spawn(const char *program, const char *verb, const char *const *rest,
                   const int *streams)
{
    pd_autofree char *path = pd_sibling_program(program);
    const char *argv[MAX_WORDS] = {path, verb};
    size_t count = verb ? 2 : 1;
    argv[count++] = "--config";
    argv[count++] = the_host.config;
    while (rest && *rest && count < MAX_WORDS - 1)
        argv[count++] = *rest++;
    pid_t pid = fork();
    pd_assert(pid >= 0);
    if (pid > 0)
        return pid;
    become_root();
    if (!streams || pd_child_arrange_fds(streams, 3, NULL) == 0)
        execv(path, (char *const *)argv);
    _exit(127);
}

static int await_child(pid_t pid)
{
    int status;
    pd_assert(waitpid(pid, &status, 0) == pid);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int host_run(const char *program, const char *verb, const char *const *rest, const char *input,
             const char **output)
{
    pd_autoclose int in = memfd_create("in", MFD_CLOEXEC);
    pd_autoclose int out = memfd_create("out", MFD_CLOEXEC);
    pd_assert(pwrite(in, input, strlen(input), 0) >= 0);
    int code = await_child(spawn(program, verb, rest, (int[]){in, out, out}));
    *output = read_text(text_of("/proc/self/fd/%d", out));
    return code;
}

static const struct passwd *account(const char *name)
{
    const struct passwd *entry = getpwnam(name);
    if (!entry)
        fail_msg("the suite needs the user %s", name);
    return entry;
}

void host_create(void)
{
    const suite_settings *settings = &the_host.settings;
    the_host.pager_uid = account(PAGER_USER)->pw_uid;
    the_host.worker_uid = account(WORKER_USER)->pw_uid;
    worker_gid = account(WORKER_USER)->pw_gid;
    assert_int_equal(setgroups(0, NULL), 0);

    pd_autofree char *scratch = realpath(settings->scratch_dir, NULL);
    char *base = scratch ? mkdtemp(text_of("%s/contract.XXXXXX", scratch)) : NULL;
    if (!base || chmod(base, 0755) < 0)
        fail_msg("cannot make a folder in %s", settings->scratch_dir);
    the_host.base_dir = base;
    the_host.dir = text_of("%s/host", base);
    the_host.config = text_of("%s/helper.yaml", base);
    the_host.groups = cgroups_locate(the_host.dir, &the_host.arena);
    const char *config = text_of("host_dir: %s\nimages_dir: %s\nruntime: {kind: %s, kept_vmms: 0}\n"
                                 "worker_user: " WORKER_USER "\npager_user: " PAGER_USER "\n",
                                 the_host.dir, settings->images_dir, settings->runtime);
    pd_error err;
    assert_ok(pd_file_replace(AT_FDCWD, the_host.config, config, strlen(config), 0600, false, &err),
              &err);
}

bool host_remove(void)
{
    return await_child(spawn("paddock-host-helper", "teardown", NULL, NULL)) == 0 &&
           pd_tree_remove(AT_FDCWD, the_host.base_dir, NULL) == 0;
}

void host_start_helper(const char *const *flags)
{
    the_host.helper = spawn("paddock-host-helper", NULL, flags, NULL);
    pd_error err;
    for (int64_t deadline = pd_monotonic_ms() + PATIENCE_MS; pd_monotonic_ms() < deadline;) {
        pd_auto(runtime) runtime *probe = runtime_open(the_host.dir, RETRY_MS, &err);
        if (probe)
            return;
        if (waitpid(the_host.helper, NULL, WNOHANG) > 0)
            fail_msg("the helper ended as it started");
        pd_sleep_ms(RETRY_MS);
    }
    fail_msg("%s", err.message);
}

void host_end_helper(int signal_number)
{
    become_root();
    assert_int_equal(kill(the_host.helper, signal_number), 0);
    become_worker();
    assert_int_equal(await_child(the_host.helper),
                     signal_number == SIGTERM ? 0 : 128 + signal_number);
}

void host_rejoin(void)
{
    runtime_free(pd_take(the_host.rt));
    pd_error err;
    if (!(the_host.rt = runtime_open(the_host.dir, PATIENCE_MS, &err)))
        fail_msg("%s", err.message);
}

void host_restart_helper(const char *const *flags)
{
    host_end_helper(SIGTERM);
    host_start_helper(flags);
    host_rejoin();
}

bool host_runs_firecracker(void)
{
    return strcmp(runtime_describe(the_host.rt)->name, "firecracker") == 0;
}

pid_t host_pager_pid(void)
{
    pd_autoclose int pidfd = -1;
    pid_t pid = cgroup_find_process(&the_host.groups, PAGER_CGROUP, &pidfd);
    assert_true(pid > 0);
    return pid;
}

void kill_and_await(pid_t pid)
{
    pd_autoclose int pidfd = pidfd_open(pid, 0);
    become_root();
    assert_int_equal(pidfd_send_signal(pidfd, SIGKILL, NULL, 0), 0);
    become_worker();
    assert_true(pd_child_has_ended(pidfd, PATIENCE_MS));
}

const char *read_text(const char *path)
{
    pd_autobuffer pd_buffer text = {0};
    pd_error err;
    become_root();
    assert_ok(pd_file_read(AT_FDCWD, path, PD_MIB, &text, &err), &err);
    become_worker();
    return text_of("%s", pd_buffer_text(&text));
}

const char *list_folder(const char *path)
{
    size_t count;
    pd_error err;
    become_root();
    char **names = pd_directory_list(AT_FDCWD, path, &the_host.arena, &count, &err);
    become_worker();
    assert_ok(names ? 0 : -1, &err);
    const char *text = "";
    for (size_t i = 0; i < count; i++)
        text = text_of("%s%s ", text, names[i]);
    return text;
}
