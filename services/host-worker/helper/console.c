#include "services/host-worker/helper/console.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/memory.h"
#include "services/host-worker/launch/layout.h"

int console_make(const char *folder, uid_t reader, pd_error *err)
{
    pd_autofree char *path = pd_format("%s/" VM_CONSOLE, folder);
    if (mkfifo(path, 0400) < 0 || chown(path, reader, 0) < 0)
        return pd_fail_errno(err, errno, "cannot make %s", path);
    return 0;
}

int console_open(const char *folder, int access, int *fd, pd_error *err)
{
    pd_autofree char *path = pd_format("%s/" VM_CONSOLE, folder);
    *fd = open(path, access | O_NONBLOCK | O_CLOEXEC);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot open %s", path) : 0;
}

void console_trim(int fd)
{
    int waiting;
    if (ioctl(fd, FIONREAD, &waiting) < 0 || waiting <= VM_CONSOLE_TAIL)
        return;
    pd_autoclose int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    splice(fd, NULL, nowhere, NULL, (size_t)waiting - VM_CONSOLE_TAIL, SPLICE_F_NONBLOCK);
}
