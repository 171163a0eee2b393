#include "services/guest-agent/boot/boot.h"

#include <errno.h>
#include <glob.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "services/guest-agent/boot/mounts.h"
#include "services/guest-agent/boot/network.h"
#include "services/guest-agent/egress/resolver.h"

enum { DEVICE_WAIT_MS = 60000, DEVICE_POLL_MS = 2 };

char *boot_await_device(const char *pattern, pd_error *err)
{
    for (int64_t deadline = pd_monotonic_ms() + DEVICE_WAIT_MS; pd_monotonic_ms() < deadline;) {
        pd_cleanup(globfree) glob_t found = {0};
        if (glob(pattern, 0, NULL, &found) == 0)
            return pd_strdup(found.gl_pathv[0]);
        pd_sleep_ms(DEVICE_POLL_MS);
    }
    pd_error_set(err, PD_NOT_FOUND, "", "the VM has no device %s", pattern);
    return NULL;
}

/* A module for hardware that this VM lacks may refuse to load. One that matters is missed later. */
static int load_modules(pd_error *err)
{
    pd_autobuffer pd_buffer order = {0};
    if (pd_file_read(AT_FDCWD, "/modules/order", 64 * PD_KIB, &order, err) < 0)
        return -1;
    char *rest = (char *)pd_buffer_text(&order);
    for (const char *name; (name = strtok_r(rest, "\n", &rest));) {
        pd_autofree char *path = pd_format("/modules/%s", name);
        pd_autoclose int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 || syscall(SYS_finit_module, fd, "", 0) < 0)
            pd_log_warn("cannot load %s: %m", name);
    }
    return pd_tree_remove(AT_FDCWD, "/modules", err);
}

static int tune_kernel(pd_error *err)
{
    static const char *const settings[][2] = {
        /* Memory alone bounds open files, so one command cannot leave the next without any. */
        {"/proc/sys/fs/file-max", "2147483647"},
        {"/proc/sys/fs/inotify/max_user_instances", "2048"},
        {"/proc/sys/fs/inotify/max_user_watches", "131072"},
        {"/proc/sys/kernel/hostname", "sandbox"},
        {"/proc/sys/net/ipv4/ping_group_range", "0 2147483647"},
        /* Debian 12's libcurl for git repeats bytes of an HTTP/2 upload when its socket is full. A
         * send buffer well above the egress gateway's window never is. */
        {"/proc/sys/net/ipv4/tcp_wmem", "4096 524288 4194304"},
        /* The link has no IPv6, and looking for a router would keep waking the VM. */
        {"/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1"},
        /* It looks for work twice a second, and each page that it moves goes into a snapshot. */
        {"/proc/sys/vm/compaction_proactiveness", "0"},
    };
    for (size_t i = 0; i < PD_COUNT(settings); i++)
        if (pd_file_put(AT_FDCWD, settings[i][0], settings[i][1], err) < 0 &&
            err->code != PD_NOT_FOUND)
            return -1;
    return 0;
}

/* The kernel never picks its first process when memory runs out, so that needs no setting. */
static int prepare_self(pd_error *err)
{
    /* A page fault is costly in a VM, so freed memory is kept for the next message. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 512 * PD_KIB);
    mallopt(M_TRIM_THRESHOLD, 4 * PD_MIB);
    pthread_attr_t threads;
    pthread_attr_init(&threads);
    pthread_attr_setstacksize(&threads, 512 * PD_KIB);
    pthread_setattr_default_np(&threads);
    pthread_attr_destroy(&threads);

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    umask(022);
    /* The agent then does not interrupt a command at each write, and finds more output at once. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});

    /* Commands inherit these. Their cgroups bound processes, in place of a limit per user. */
    const struct rlimit files = {16384, 1048576};
    const struct rlimit processes = {RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(RLIMIT_NOFILE, &files) < 0 || setrlimit(RLIMIT_NPROC, &processes) < 0 ||
        mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) < 0)
        return pd_fail_errno(err, errno, "cannot set the agent's limits");
    return 0;
}

int boot(pd_error *err)
{
    if (prepare_self(err) < 0 || mount_devices(err) < 0 || load_modules(err) < 0 ||
        mount_root(err) < 0 || mount_system(err) < 0 || tune_kernel(err) < 0)
        return -1;
    /* The owner of a full or damaged disk still wants the files. */
    pd_error cause;
    if (resolver_set(&cause) < 0)
        pd_log_warn("names may not resolve: %s", cause.message);
    return network_start(err);
}
