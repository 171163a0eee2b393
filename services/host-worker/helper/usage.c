#include "services/host-worker/helper/usage.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "common/base/file.h"
#include "common/confine/child.h"

static bool read_cpu(pid_t pid, uint64_t *microseconds)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
        return false;
    *microseconds = (uint64_t)used.tv_sec * 1000000 + (uint64_t)used.tv_nsec / 1000;
    return true;
}

/* A device's line has eight numbers for receiving and eight for sending, each with bytes first. */
static bool read_network(pid_t pid, uint64_t *bytes)
{
    enum { RECEIVED = 0, SENT = 8 };
    pd_autofree char *path = pd_format("/proc/%d/net/dev", pid);
    pd_autobuffer pd_buffer table = {0};
    if (pd_file_read(AT_FDCWD, path, 64 * PD_KIB, &table, NULL) < 0)
        return false;
    char *numbers = strstr(pd_buffer_text(&table), MACHINE_TAP ":");
    if (!numbers)
        return false;
    numbers += strlen(MACHINE_TAP ":");
    *bytes = 0;
    for (int column = 0; column <= SENT; column++) {
        uint64_t value = strtoull(numbers, &numbers, 10);
        *bytes += column == RECEIVED || column == SENT ? value : 0;
    }
    return true;
}

int usage_read(const jail *found, helper_usage *usage, pd_error *err)
{
    bool was_read = found && read_cpu(found->vm.pid, &usage->cpu_us) &&
                    read_network(found->vm.pid, &usage->network_bytes);
    /* Asked last, since the pid is the VMM's only while that lives. */
    if (!found || pd_child_has_ended(found->pidfd, 0))
        return pd_fail(err, PD_UNAVAILABLE, "the VMM has ended");
    return was_read ? 0 : pd_fail(err, PD_INTERNAL, "cannot read the VMM's usage from /proc");
}
