/* Two locks on one file. A record lock tells who the holder is. A flock is shared with children
 * until they close it, by when they are in their cgroups, where the next holder finds them. */
#include "services/host-worker/helper/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>

#include "common/base/clock.h"
#include "common/base/memory.h"

enum { WAIT_MS = 20000, KILL_AFTER_MS = 5000, RETRY_MS = 10 };

static pid_t holder_of(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}

int lock_take(const char *host_dir, bool evict, int *fd, pd_error *err)
{
    pd_autofree char *path = pd_format("%s/helper.lock", host_dir);
    pd_autoclose int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0)
        return pd_fail_errno(err, errno, "cannot open %s", path);
    for (int64_t start = pd_monotonic_ms(); flock(file, LOCK_EX | LOCK_NB) < 0;) {
        int64_t waited = pd_monotonic_ms() - start;
        pid_t holder = holder_of(file);
        if ((holder && !evict) || waited > WAIT_MS)
            return pd_fail(err, PD_FAILED_PRECONDITION,
                           "another host helper (pid %d) uses %s; stop it, or set another host_dir",
                           holder, host_dir);
        if (holder > 0)
            kill(holder, waited < KILL_AFTER_MS ? SIGTERM : SIGKILL);
        pd_sleep_ms(RETRY_MS);
    }
    if (fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return pd_fail_errno(err, errno, "cannot lock %s", path);
    *fd = pd_take_fd(&file);
    return 0;
}
