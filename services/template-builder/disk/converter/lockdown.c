#include "services/template-builder/disk/converter/lockdown.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/sanitizer.h"

#define MAX_MEMORY (4096 * PD_MIB)
enum { MAX_CPU_SECONDS = 3600 };

static const char *const allowed_calls[] = {
    "read",           "write",         "pread64",         "pwrite64", "lseek",
    "ftruncate",      "fallocate",     "fsync",           "dup",      "recvmsg",
    "sendto",         "brk",           "munmap",          "mremap",   "madvise",
    "futex",          "clock_gettime", "gettimeofday",    "time",     "sigaltstack",
    "rt_sigprocmask", "rt_sigreturn",  "restart_syscall", "exit",     "exit_group",
};

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 1, &condition);
}

/* The kernel reads only the low half of a descriptor's argument, so closing is allowed for a range
 * and not for all but one number. */
static bool allow_closing_below(scmp_filter_ctx filter, int fd)
{
    return allow_if(filter, SCMP_SYS(close), SCMP_A0(SCMP_CMP_LT, (scmp_datum_t)fd)) == 0;
}

static bool add_rules(scmp_filter_ctx filter, int lifeline)
{
    for (size_t i = 0; i < PD_COUNT(allowed_calls); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(allowed_calls[i]),
                             0) < 0)
            return false;
    const struct scmp_arg_cmp not_executable = SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0);
    return allow_closing_below(filter, lifeline) &&
           allow_if(filter, SCMP_SYS(mmap), not_executable) == 0 &&
           allow_if(filter, SCMP_SYS(mprotect), not_executable) == 0 &&
           allow_if(filter, SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD)) == 0;
}

static int set_limits(void)
{
#if !PD_SANITIZED
    if (setrlimit(RLIMIT_AS, &(struct rlimit){MAX_MEMORY, MAX_MEMORY}) < 0 && errno != EPERM)
        return -1;
#endif
    /* EPERM means that the limit is lower already. */
    const struct rlimit cpu = {MAX_CPU_SECONDS, MAX_CPU_SECONDS};
    return setrlimit(RLIMIT_CPU, &cpu) < 0 && errno != EPERM ? -1 : 0;
}

int converter_lockdown(int lifeline, pd_error *err)
{
    enum { ABOVE_ALL_OTHERS = 64 };
    int moved = fcntl(lifeline, F_DUPFD, ABOVE_ALL_OTHERS);
    if (moved < 0 || close(lifeline) < 0 || fcntl(moved, F_SETOWN, getpid()) < 0 ||
        fcntl(moved, F_SETSIG, SIGKILL) < 0 || fcntl(moved, F_SETFL, O_ASYNC) < 0 ||
        set_limits() < 0)
        return pd_fail_errno(err, errno, "cannot limit the converter");
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter && add_rules(filter, moved) ? seccomp_load(filter) : -EINVAL;
    seccomp_release(filter);
    return result < 0 ? pd_fail_errno(err, -result, "cannot load a seccomp filter") : 0;
}
