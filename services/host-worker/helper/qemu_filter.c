#include "services/host-worker/helper/qemu_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>

#include "common/base/memory.h"

/* QEMU's own filter comes on top, and forbids new processes, namespaces and privileges. */
static const int refused_calls[] = {
    SCMP_SYS(add_key),     SCMP_SYS(bpf),        SCMP_SYS(io_uring_setup),
    SCMP_SYS(keyctl),      SCMP_SYS(modify_ldt), SCMP_SYS(perf_event_open),
    SCMP_SYS(personality), SCMP_SYS(ptrace),     SCMP_SYS(process_vm_readv),
    SCMP_SYS(request_key), SCMP_SYS(socket),     SCMP_SYS(process_vm_writev),
    SCMP_SYS(unshare),     SCMP_SYS(vmsplice),
};

/* An "error" of 0 has the call succeed, with a result of 0. Returns 0 or a negative errno. */
static int add_memory_rules(scmp_filter_ctx filter)
{
    /* QEMU takes its RAM file by path alone, and opens it for writing even to map it privately.
     * But a VMM that could write a snapshot's memory would reach into every other clone. It is the
     * one file that QEMU opens with these very flags, so the filter answers that call itself. */
    int result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(QEMU_MEMORY_FD), SCMP_SYS(openat), 1,
                                  SCMP_A2(SCMP_CMP_MASKED_EQ, UINT32_MAX, O_RDWR));
    /* It drops its copies of the pages that the guest has freed only once it believes that it has
     * punched them out of that file. */
    return result < 0 ? result
                      : seccomp_rule_add(filter, SCMP_ACT_ERRNO(0), SCMP_SYS(fallocate), 1,
                                         SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX, QEMU_MEMORY_FD));
}

static int load(size_t refused_count, pd_error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int result = filter ? add_memory_rules(filter) : -ENOMEM;
    for (size_t i = 0; result == 0 && i < refused_count; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused_calls[i], 0);
    if (result == 0)
        result = seccomp_load(filter);
    seccomp_release(filter);
    return result < 0 ? pd_fail_errno(err, -result, "cannot load a seccomp filter") : 0;
}

int qemu_filter_memory(pd_error *err)
{
    return load(0, err);
}

int qemu_filter_all(pd_error *err)
{
    return load(PD_COUNT(refused_calls), err);
}
