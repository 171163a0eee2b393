#include "services/guest-agent/process/cgroup.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "services/guest-agent/boot/mounts.h"

#define ROOT "/sys/fs/cgroup"
#define CONTROLLERS "+cpu +memory +pids"
#define SANDBOX ROOT "/sandbox"
#define MEMORY_RESERVE (16 * PD_MIB)
/* Kept back once for the agent and the kernel, and once more for a command that cleans up. */
enum { TASK_RESERVE = 192 };
/* A task weighs 100, so the agent stays quick however busy the commands are. */
enum { WORKLOAD_CPU_WEIGHT = 25 };

struct cgroup {
    const struct workload *workload;
    char name[32];
    int directory;
    int members;
    int events;
    int memory_events;
    uint64_t memory_kills;
    bool refused;
};

/* The number after `label` in a short file of the kernel's, or 0. */
static uint64_t read_number(int fd, const char *label)
{
    char text[512];
    ssize_t length = pread(fd, text, sizeof text - 1, 0);
    text[PD_MAX(length, 0)] = '\0';
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static uint64_t read_number_at(const char *path, const char *label)
{
    pd_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
    return read_number(fd, label);
}

static int put_number(int directory, const char *name, uint64_t number, pd_error *err)
{
    pd_autofree char *text = pd_format("%" PRIu64, number);
    return pd_file_put(directory, name, text, err);
}

static uint64_t less_reserve(uint64_t total, uint64_t reserve)
{
    return total - PD_MIN(reserve, total / 4);
}

/* Container engines want more of them than commands do. */
static int enable_all_controllers(pd_error *err)
{
    pd_autobuffer pd_buffer names = {0};
    pd_autobuffer pd_buffer request = {0};
    if (pd_file_read(AT_FDCWD, ROOT "/cgroup.controllers", 4 * PD_KIB, &names, err) < 0)
        return -1;
    char *rest = (char *)pd_buffer_text(&names);
    for (const char *name; (name = strtok_r(rest, " \n", &rest));)
        pd_buffer_printf(&request, "+%s ", name);
    return pd_file_put(AT_FDCWD, ROOT "/cgroup.subtree_control", pd_buffer_text(&request), err);
}

/* Makes SANDBOX the root of all that commands see, so that its limits also hold for the cgroups
 * that a container engine makes beside theirs. The agent itself stays outside. */
static int make_sandbox_the_root(pd_error *err)
{
    pd_autoclose int outside = open(ROOT "/cgroup.procs", O_WRONLY | O_CLOEXEC);
    if (pd_file_put(AT_FDCWD, SANDBOX "/cgroup.procs", "0", err) < 0)
        return -1;
    if (unshare(CLONE_NEWCGROUP) < 0 || write(outside, "0", 1) < 0)
        return pd_fail_errno(err, errno, "cannot make the commands' cgroup namespace");
    return mount_cgroups_again(err);
}

static int set_limits(uint64_t tasks, pd_error *err)
{
    uint64_t memory = read_number_at("/proc/meminfo", "MemAvailable:") * PD_KIB;
    if (put_number(AT_FDCWD, SANDBOX "/memory.max", less_reserve(memory, MEMORY_RESERVE), err) <
            0 ||
        put_number(AT_FDCWD, SANDBOX "/pids.max", tasks, err) < 0)
        return -1;
    return put_number(AT_FDCWD, SANDBOX "/cpu.weight", WORKLOAD_CPU_WEIGHT, err);
}

int workload_init(struct workload *workload, pd_error *err)
{
    uint64_t threads = read_number_at("/proc/sys/kernel/threads-max", "");
    uint64_t pids = read_number_at("/proc/sys/kernel/pid_max", "");
    uint64_t tasks = less_reserve(PD_MIN(threads, pids), TASK_RESERVE);
    if (enable_all_controllers(err) < 0 || pd_directory_make(SANDBOX, 0755, err) < 0 ||
        set_limits(tasks, err) < 0 || make_sandbox_the_root(err) < 0 ||
        pd_file_put(AT_FDCWD, ROOT "/cgroup.subtree_control", CONTROLLERS, err) < 0 ||
        pd_directory_make(ROOT "/commands", 0755, err) < 0)
        return -1;
    int directory = open(ROOT "/commands", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *workload = (struct workload){directory, open(ROOT "/cgroup.events", O_RDONLY | O_CLOEXEC),
                                  less_reserve(tasks, TASK_RESERVE)};
    return pd_file_put(directory, "cgroup.subtree_control", CONTROLLERS, err);
}

bool workload_is_empty(const struct workload *workload)
{
    static const char empty[] = "populated 0";
    char text[sizeof empty - 1];
    return pread(workload->events, text, sizeof text, 0) == (ssize_t)sizeof text &&
           memcmp(text, empty, sizeof text) == 0;
}

static int open_files(struct cgroup *cgroup, pd_error *err)
{
    int parent = cgroup->workload->directory;
    if (mkdirat(parent, cgroup->name, 0755) < 0)
        return pd_fail_errno(err, errno, "cannot make a cgroup for the command");
    int directory = cgroup->directory = openat(parent, cgroup->name, O_RDONLY | O_CLOEXEC);
    cgroup->members = openat(directory, "cgroup.procs", O_WRONLY | O_CLOEXEC);
    cgroup->events = openat(directory, "cgroup.events", O_RDONLY | O_CLOEXEC);
    cgroup->memory_events = openat(directory, "memory.events", O_RDONLY | O_CLOEXEC);
    if (cgroup->members < 0 || cgroup->events < 0 || cgroup->memory_events < 0)
        return pd_fail_errno(err, errno, "cannot open the command's cgroup");
    return put_number(directory, "pids.max", cgroup->workload->tasks_per_command, err);
}

struct cgroup *cgroup_new(const struct workload *workload, uint64_t number, pd_error *err)
{
    struct cgroup *cgroup = pd_new(struct cgroup);
    *cgroup = (struct cgroup){workload, "", -1, -1, -1, -1};
    pd_text_format(cgroup->name, sizeof cgroup->name, "%" PRIu64, number);
    if (open_files(cgroup, err) < 0)
        cgroup_free(pd_take(cgroup));
    return cgroup;
}

void cgroup_free(struct cgroup *cgroup)
{
    if (!cgroup)
        return;
    pd_close(&cgroup->directory);
    pd_close(&cgroup->members);
    pd_close(&cgroup->events);
    pd_close(&cgroup->memory_events);
    unlinkat(cgroup->workload->directory, cgroup->name, AT_REMOVEDIR);
    free(cgroup);
}

int cgroup_join(struct cgroup *cgroup)
{
    cgroup->refused = write(cgroup->members, "0", 1) < 0;
    return cgroup->refused ? -1 : 0;
}

int cgroup_signal(const struct cgroup *cgroup, int signal, pd_error *err)
{
    if (signal == SIGKILL)
        return pd_file_put(cgroup->directory, "cgroup.kill", "1", err);
    pd_autobuffer pd_buffer members = {0};
    if (pd_file_read(cgroup->directory, "cgroup.procs", PD_MIB, &members, err) < 0)
        return -1;
    char *rest = (char *)pd_buffer_text(&members);
    for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10)) > 0;)
        kill(pid, signal);
    return 0;
}

bool cgroup_is_empty(const struct cgroup *cgroup)
{
    return read_number(cgroup->events, "populated ") == 0;
}

bool cgroup_ran_out_of_memory(struct cgroup *cgroup)
{
    uint64_t before = cgroup->memory_kills;
    cgroup->memory_kills = read_number(cgroup->memory_events, "oom_kill ");
    return cgroup->memory_kills > before;
}

bool cgroup_is_reusable(const struct cgroup *cgroup)
{
    struct stat status;
    return !cgroup->refused && read_number(cgroup->events, "frozen ") == 0 &&
           fstat(cgroup->directory, &status) == 0 && status.st_nlink == 2;
}
