#include "common/confine/confine.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "common/base/sanitizer.h"

static const char *const refused_calls[] = {
    "execve",
    "execveat",
#if !PD_ASAN /* LeakSanitizer stops the threads with it */
    "ptrace",
#endif
    "process_vm_readv",
    "process_vm_writev",
    "pidfd_getfd",
    "personality",
    "unshare",
    "setns",
    "chroot",
    "pivot_root",
    "mount",
    "umount2",
    "fsopen",
    "fsmount",
    "fspick",
    "move_mount",
    "open_tree",
    "mount_setattr",
    "open_by_handle_at",
    "bpf",
    "perf_event_open",
    "userfaultfd",
    "io_uring_setup",
    "add_key",
    "keyctl",
    "request_key",
    "init_module",
    "finit_module",
    "delete_module",
    "kexec_load",
    "kexec_file_load",
    "reboot",
    "swapon",
    "swapoff",
    "acct",
    "modify_ldt",
};

static int become(const char *user, pd_error *err)
{
    if (!user && geteuid() == 0)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "this service does not run as root; set 'user' to an account for it");
    if (!user)
        return 0;
    const struct passwd *account = getpwnam(user);
    if (!account)
        return pd_fail(err, PD_NOT_FOUND, "there is no user '%s'; make it with useradd --system",
                       user);
    uid_t uid = account->pw_uid;
    gid_t gid = account->pw_gid;
    if (uid == geteuid())
        return 0;
    if (initgroups(user, gid) < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return pd_fail_errno(err, errno, "cannot become the user '%s' without root", user);
    return 0;
}

/* The limit alone would not stop a core that the kernel pipes to a program. A change of user sets
 * the flag anew, so this comes after that. */
static int hide_memory(pd_error *err)
{
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return pd_fail_errno(err, errno, "cannot hide this process's memory");
    return 0;
}

/* The rare families are where the kernel's faults tend to be. Returns 0 or a negative errno. */
static int refuse_rare_sockets(scmp_filter_ctx filter, int call)
{
    int result =
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 1, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    for (unsigned family = AF_INET + 1; result == 0 && family < AF_NETLINK; family++)
        if (family != AF_INET6)
            result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), call, 1,
                                      SCMP_A0(SCMP_CMP_EQ, family));
    return result;
}

/* Returns 0 or a negative errno. */
static int add_rules(scmp_filter_ctx filter)
{
    for (size_t i = 0; i < PD_COUNT(refused_calls); i++) {
        int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM),
                                      seccomp_syscall_resolve_name(refused_calls[i]), 0);
        if (result < 0)
            return result;
    }
    /* A filter cannot read clone3's flags, and glibc falls back to clone. */
    int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    if (result < 0)
        return result;
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
                            SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, CLONE_NEWUSER));
}

static int load_filter(pd_error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = filter ? add_rules(filter) : -ENOMEM;
    if (result == 0)
        result = refuse_rare_sockets(filter, SCMP_SYS(socket));
    if (result == 0)
        result = refuse_rare_sockets(filter, SCMP_SYS(socketpair));
    if (result == 0)
        result = seccomp_load(filter); /* sets no_new_privs */
    seccomp_release(filter);
    return result < 0 ? pd_fail_errno(err, -result, "cannot load a seccomp filter") : 0;
}

int pd_confine(const char *user, pd_error *err)
{
    /* Only root may empty the bounding set, and no_new_privs makes it moot for others. */
    for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0; capability++)
        continue;
    return become(user, err) < 0 || hide_memory(err) < 0 ? -1 : load_filter(err);
}
