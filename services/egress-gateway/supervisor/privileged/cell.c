#include "services/egress-gateway/supervisor/privileged/cell.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/sanitizer.h"
#include "common/confine/child.h"
#include "common/confine/root.h"
#include "services/egress-gateway/proxy/launch.h"

#define NAMESPACES (CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP)
#define LIBRARIES "/lib"

enum { MAX_THREADS = 16 };

/* Sanitizers read /proc, and reserve terabytes of memory. */
static const bool sanitized = PD_SANITIZED;

static int fill(const void *user, pd_error *err)
{
    const cell_plan *plan = user;
    struct stat status;
    if (stat(plan->program, &status) < 0)
        return pd_fail_errno(err, errno, "cannot find %s", plan->program);
    if (!(status.st_mode & S_IXOTH))
        return pd_fail(err, PD_FAILED_PRECONDITION, "proxies cannot run %s; chmod a+rx it",
                       plan->program);
    pd_autoarena pd_arena arena = {0};
    pd_root_files files = {&arena};
    pd_root_files_add(&files, plan->program, "/" PROXY_PROGRAM);
    if (pd_root_files_add_libraries(&files, plan->program, LIBRARIES, err) < 0 ||
        pd_root_show_all(&files, err) < 0)
        return -1;
    return sanitized ? pd_directory_make("proc", 0555, err) : 0;
}

int cell_make_root(const cell_plan *plan, int *root_fd, pd_error *err)
{
    mode_t mask = umask(022);
    int result = pd_root_make(plan->mount_point, fill, plan, root_fd, err);
    umask(mask);
    return result;
}

static int limit_resources(const cell_plan *plan, pd_error *err)
{
    const struct {
        int resource;
        rlim_t limit;
    } limits[] = {
        {RLIMIT_CORE, 0},   {RLIMIT_FSIZE, 0}, {RLIMIT_MSGQUEUE, 0},
        {RLIMIT_RTPRIO, 0}, {RLIMIT_NICE, 0},  {RLIMIT_NPROC, MAX_THREADS},
    };
    for (size_t i = 0; i < PD_COUNT(limits); i++)
        if (setrlimit(limits[i].resource, &(struct rlimit){limits[i].limit, limits[i].limit}) < 0)
            return pd_fail_errno(err, errno, "cannot set a resource limit");
    if (!sanitized &&
        setrlimit(RLIMIT_AS, &(struct rlimit){plan->memory_bytes, plan->memory_bytes}) < 0)
        return pd_fail_errno(err, errno, "cannot limit its memory");
    /* When the host runs out of memory, one tenant's proxy should go, and not the gateway. */
    return pd_file_put(AT_FDCWD, "/proc/self/oom_score_adj", "500", err);
}

static int enter(int root_fd, pd_error *err)
{
    if (pd_root_enter(root_fd, err) < 0)
        return -1;
    if (sanitized &&
        mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "subset=pid") < 0)
        return pd_fail_errno(err, errno, "cannot mount /proc");
    return 0;
}

static void execute(pd_error *err)
{
    static const char *const passed_on[] = {"ASAN_OPTIONS", "LSAN_OPTIONS", "TSAN_OPTIONS",
                                            "UBSAN_OPTIONS"};
    pd_autoarena pd_arena arena = {0};
    char *environment[PD_COUNT(passed_on) + 3] = {
        "LD_LIBRARY_PATH=" LIBRARIES,
        pd_arena_format(&arena, "PADDOCK_LOG_LEVEL=%s", pd_log_level_name(pd_log_threshold())),
    };
    for (size_t i = 0, count = 2; i < PD_COUNT(passed_on); i++) {
        const char *value = getenv(passed_on[i]);
        if (value)
            environment[count++] = pd_arena_format(&arena, "%s=%s", passed_on[i], value);
    }
    execve("/" PROXY_PROGRAM, (char *[]){PROXY_PROGRAM, NULL}, environment);
    pd_error_set_errno(err, errno, "cannot run " PROXY_PROGRAM);
}

pid_t cell_start(const cell_plan *plan, int root_fd, uid_t uid, int link_fd, int output_fd,
                 int *pidfd, pd_error *err)
{
    pid_t pid = pd_child_fork(NAMESPACES, pidfd, err);
    if (pid != 0)
        return pid;
    const int fds[] = {STDIN_FILENO, output_fd, output_fd, [PROXY_LINK_FD] = link_fd};
    pd_error failure;
    dup2(output_fd, STDERR_FILENO);
    pd_child_detach();
    if (limit_resources(plan, &failure) == 0 && enter(root_fd, &failure) == 0 &&
        pd_child_arrange_fds(fds, PD_COUNT(fds), &failure) == 0 &&
        pd_child_drop_privileges(uid, uid, &failure) == 0)
        execute(&failure);
    pd_child_die(&failure);
}
