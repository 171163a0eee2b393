#include "services/egress-gateway/proxy/lockdown.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/sanitizer.h"

/* An architecture that lacks one of these just gets no rule for it. */
static const char *const allowed_calls[] = {
    /* Descriptors */
    "read",
    "readv",
    "write",
    "writev",
    "close",
    "fstat",
    "epoll_ctl",
    "epoll_wait",
    "epoll_pwait",
    "epoll_pwait2",
    "accept4",
    "connect",
    "shutdown",
    "getsockname",
    "getpeername",
    "getsockopt",
    "setsockopt",
    "recvfrom",
    "recvmsg",
    "sendto",
    "sendmsg",
    "fcntl",
    /* Memory, time and chance */
    "brk",
    "munmap",
    "mremap",
    "madvise",
    "futex",
    "sched_yield",
    "clock_gettime",
    "clock_getres",
    "gettimeofday",
    "time",
    "getrandom",
    "getpid",
    "gettid",
    "sysinfo",
    /* Signals and the end */
    "rt_sigaction",
    "rt_sigprocmask",
    "rt_sigreturn",
    "restart_syscall",
    "exit",
    "exit_group",
#if PD_SANITIZED
    /* For reports and the leak check. Where there is an open(), the C library does not use it. */
    "clone",
    "ptrace",
    "wait4",
    "prctl",
    "getppid",
    "getdents",
    "getdents64",
    "lseek",
    "readlink",
    "readlinkat",
    "stat",
    "sigaltstack",
    "prlimit64",
    "getrlimit",
    "pipe2",
    "nanosleep",
#ifdef SYS_open
    "open",
#else
    "openat",
#endif
#endif
};

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 1, &condition);
}

/* IPv6 is for the host's DNS servers. */
static bool allow_sockets(scmp_filter_ctx filter)
{
    static const scmp_datum_t families[] = {AF_INET, AF_INET6}, types[] = {SOCK_STREAM, SOCK_DGRAM};
    const scmp_datum_t type_mask = ~(scmp_datum_t)(SOCK_NONBLOCK | SOCK_CLOEXEC) & UINT32_MAX;
    for (size_t i = 0; i < PD_COUNT(families); i++)
        for (size_t j = 0; j < PD_COUNT(types); j++)
            if (seccomp_rule_add(
                    filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 3, SCMP_A0(SCMP_CMP_EQ, families[i]),
                    SCMP_A1(SCMP_CMP_MASKED_EQ, type_mask, types[j]), SCMP_A2(SCMP_CMP_EQ, 0)) < 0)
                return false;
    return true;
}

static bool add_rules(scmp_filter_ctx filter)
{
    for (size_t i = 0; i < PD_COUNT(allowed_calls); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, seccomp_syscall_resolve_name(allowed_calls[i]),
                             0) < 0)
            return false;
    const struct scmp_arg_cmp not_executable = SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0);
    return allow_sockets(filter) && allow_if(filter, SCMP_SYS(mmap), not_executable) == 0 &&
           allow_if(filter, SCMP_SYS(mprotect), not_executable) == 0 &&
           allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, FIONBIO)) == 0 &&
           allow_if(filter, SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, SIOCOUTQ)) == 0 &&
           allow_if(filter, SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)getpid())) == 0;
}

int lockdown(pd_error *err)
{
    tzset(); /* the C library reads the time zone on first use */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter && add_rules(filter) ? seccomp_load(filter) : -EINVAL;
    seccomp_release(filter);
    return result < 0 ? pd_fail_errno(err, -result, "cannot load a seccomp filter") : 0;
}
