/* Loaded into QEMU, because only a process itself can make a userfaultfd for its memory. The
 * descriptor just stays open here; the worker uses a copy. */
#include "common/vmm/tracker.h"

#include "services/host-worker/launch/qemu_command.h"

__attribute__((constructor)) static void open_tracker(void)
{
    int fd = pd_tracker_open();
    if (fd < 0)
        return;
    dup2(fd, QEMU_TRACKER_FD);
    close(fd);
}
