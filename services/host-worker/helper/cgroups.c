#include "services/host-worker/helper/cgroups.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <signal.h>
#include <sodium.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/confine/child.h"

#define ROOT "/sys/fs/cgroup"
#define GROUP_PREFIX "paddock-"

enum { CPU_PERIOD_US = 100000, DESTROY_WAIT_MS = 60000, RETRY_MS = 10 };

PD_DEFINE_CLEANUP(DIR, closedir)

static int tree_count(const cgroups *groups)
{
    return groups->unified ? 1 : CGROUP_COUNT;
}

cgroups cgroups_locate(const char *host_dir, pd_arena *arena)
{
    static const char *const controllers[CGROUP_COUNT] = {"/cpu", "/memory", "/pids"};
    uint8_t hash[crypto_hash_sha256_BYTES];
    char name[17];
    crypto_hash_sha256(hash, (const uint8_t *)host_dir, strlen(host_dir));
    pd_hex_encode(name, hash, sizeof name / 2);

    struct statfs root;
    cgroups groups = {.unified = statfs(ROOT, &root) == 0 && root.f_type == CGROUP2_SUPER_MAGIC};
    for (int i = 0; i < CGROUP_COUNT; i++)
        groups.trees[i] = pd_arena_format(arena, ROOT "%s/" GROUP_PREFIX "%s",
                                          groups.unified ? "" : controllers[i], name);
    return groups;
}

static int enable_controllers(const char *group, pd_error *err)
{
    pd_autofree char *path = pd_format("%s/cgroup.subtree_control", group);
    return pd_file_put(AT_FDCWD, path, "+cpu +memory +pids", err);
}

int cgroups_make(const cgroups *groups, pd_error *err)
{
    if ((groups->unified && enable_controllers(ROOT, err) < 0) ||
        cgroup_make(groups, "", err) < 0 ||
        (groups->unified && enable_controllers(groups->trees[0], err) < 0))
        return pd_wrap(err, "VMs need the cpu, memory and pids controllers, writable at " ROOT);
    return 0;
}

typedef struct setting {
    cgroup_controller controller;
    const char *v2_file, *v1_file;
    uint64_t v2_value, v1_value;
    bool optional;
} setting;

static int apply(const cgroups *groups, const char *name, const setting *wanted, pd_error *err)
{
    pd_autofree char *path = pd_format("%s/%s/%s", groups->trees[wanted->controller], name,
                                       groups->unified ? wanted->v2_file : wanted->v1_file);
    pd_autofree char *value =
        pd_format("%" PRIu64, groups->unified ? wanted->v2_value : wanted->v1_value);
    return wanted->optional && access(path, F_OK) < 0 ? 0 : pd_file_put(AT_FDCWD, path, value, err);
}

int cgroup_limit(const cgroups *groups, const char *name, const cgroup_limits *limits,
                 pd_error *err)
{
    uint64_t quota = limits->cpu_percent * CPU_PERIOD_US / 100;
    uint64_t memory = limits->memory_bytes;
    const setting settings[] = {
        {CGROUP_CPU, "cpu.max", "cpu.cfs_quota_us", quota, quota},
        {CGROUP_PIDS, "pids.max", "pids.max", limits->threads, limits->threads},
        {CGROUP_MEMORY, "memory.max", "memory.limit_in_bytes", memory, memory},
        /* Only kernels that account for swap have these. */
        {CGROUP_MEMORY, "memory.swap.max", "memory.memsw.limit_in_bytes", 0, memory, true},
    };
    for (size_t i = 0; i < PD_COUNT(settings); i++)
        if (apply(groups, name, &settings[i], err) < 0)
            return -1;
    return 0;
}

int cgroup_favour(const cgroups *groups, const char *name, pd_error *err)
{
    /* A hundred times the default of each. */
    const setting weight = {CGROUP_CPU, "cpu.weight", "cpu.shares", 10000, 102400};
    return apply(groups, name, &weight, err);
}

int cgroup_make(const cgroups *groups, const char *name, pd_error *err)
{
    for (int i = 0; i < tree_count(groups); i++) {
        pd_autofree char *path = pd_format("%s/%s", groups->trees[i], name);
        if (mkdir(path, 0755) < 0 && errno != EEXIST)
            return pd_fail_errno(err, errno, "cannot make the cgroup %s", path);
    }
    return 0;
}

int cgroup_remove(const cgroups *groups, const char *name, pd_error *err)
{
    for (int i = 0; i < tree_count(groups); i++) {
        pd_autofree char *path = pd_format("%s/%s", groups->trees[i], name);
        if (rmdir(path) == 0 || errno == ENOENT)
            continue;
        if (errno == EBUSY)
            return pd_fail(err, PD_ABORTED, "a process is still in the cgroup %s", path);
        return pd_fail_errno(err, errno, "cannot remove the cgroup %s", path);
    }
    return 0;
}

/* A thread that moves itself does not wait for every CPU, as a move through cgroup.procs does. */
static void join_v1(const cgroups *groups, const char *name)
{
    for (int i = 0; i < CGROUP_COUNT; i++) {
        pd_autofree char *path = pd_format("%s/%s/tasks", groups->trees[i], name);
        pd_error err;
        if (pd_file_put(AT_FDCWD, path, "0", &err) < 0)
            pd_child_die(&err);
    }
}

/* A line of /proc/self/cgroup is "number:controllers:path". That of the v2 tree has no controllers.
 */
static void leave_group(char *line)
{
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    if (!line || pd_text_equal(line, "/") || pd_text_after(line, "/" GROUP_PREFIX))
        return;
    const char *name = pd_text_after(controllers, "name=");
    pd_autofree char *path = *controllers ? pd_format(ROOT "/%s/tasks", name ? name : controllers)
                                          : pd_strdup(ROOT "/unified/cgroup.procs");
    pd_error err;
    if (access(path, F_OK) == 0 && pd_file_put(AT_FDCWD, path, "0", &err) < 0)
        pd_child_die(&err);
}

/* On v1, systemd and container runtimes find what to kill by hierarchies that limit nothing, such
 * as name=systemd and the freezer. So in all but ours, the process goes to the root. */
static void leave_other_groups(void)
{
    pd_autoarena pd_arena arena = {0};
    pd_error err;
    char **lines = pd_file_read_lines("/proc/self/cgroup", PD_MIB, &arena, &err);
    if (!lines)
        pd_child_die(&err);
    while (*lines)
        leave_group(*lines++);
}

pid_t cgroup_fork(const cgroups *groups, const char *name, uint64_t namespaces, int *pidfd,
                  pd_error *err)
{
    struct clone_args args = {
        .flags = namespaces | CLONE_PIDFD, .pidfd = (uintptr_t)pidfd, .exit_signal = SIGCHLD};
    pd_autoclose int group = -1;
    if (groups->unified) {
        pd_autofree char *path = pd_format("%s/%s", groups->trees[0], name);
        if ((group = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0)
            return pd_fail_errno(err, errno, "cannot open the cgroup %s", path);
        args.flags |= CLONE_INTO_CGROUP;
        args.cgroup = (uint64_t)group;
    }
    pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof args);
    if (pid < 0)
        return pd_fail_errno(err, errno, "cannot start a process");
    if (pid == 0 && !groups->unified) {
        join_v1(groups, name);
        leave_other_groups();
    }
    return pid;
}

static pid_t first_pid(const cgroups *groups, const char *name)
{
    pd_autofree char *path = pd_format("%s/%s/cgroup.procs", groups->trees[0], name);
    pd_autobuffer pd_buffer text = {0};
    if (pd_file_read(AT_FDCWD, path, PD_MIB, &text, NULL) < 0)
        return 0;
    return (pid_t)strtol(pd_buffer_text(&text), NULL, 10);
}

pid_t cgroup_find_process(const cgroups *groups, const char *name, int *pidfd)
{
    /* The second look shows that the pid had not gone to another process by the time of opening. */
    pid_t pid = first_pid(groups, name);
    *pidfd = pid > 0 ? pidfd_open(pid, 0) : -1;
    if (*pidfd >= 0 && first_pid(groups, name) == pid)
        return pid;
    pd_close(pidfd);
    return 0;
}

/* One pass over the groups of one tree. Fails while any is left. */
static int clear_tree(const cgroups *groups, const char *tree, pd_error *err)
{
    int result = 0;
    pd_auto(DIR) DIR *listing = opendir(tree);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR || entry->d_name[0] == '.')
            continue;
        pd_autoclose int pidfd = -1;
        if (cgroup_find_process(groups, entry->d_name, &pidfd))
            pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
        result |= cgroup_remove(groups, entry->d_name, err);
    }
    return result;
}

int cgroups_destroy(const cgroups *groups, pd_error *err)
{
    int64_t deadline = pd_monotonic_ms() + DESTROY_WAIT_MS;
    for (int i = 0; i < tree_count(groups); i++)
        while (clear_tree(groups, groups->trees[i], err) < 0) {
            if (pd_monotonic_ms() > deadline)
                return -1;
            pd_sleep_ms(RETRY_MS);
        }
    return cgroup_remove(groups, "", err);
}
