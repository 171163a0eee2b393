#include "services/host-worker/pager/mount/memory.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/log.h"

enum { MEMORY_VERSION = 2 };

/* The kernel fails a request with EIO if SIGKILL arrives while it must fault in a page to copy the
 * request or its reply. Pages that are present and locked leave no such moment. */
static int pin_slots(mount_memory *memory, pd_error *err)
{
    if (madvise(&memory->pinned, sizeof memory->pinned, MADV_POPULATE_WRITE) < 0)
        return pd_fail_errno(err, errno, "cannot allocate the request buffers");
    if (mlock(&memory->pinned, sizeof memory->pinned) < 0)
        pd_log_warn("cannot lock the request buffers (%m): raise RLIMIT_MEMLOCK to 8 MiB");
    return 0;
}

static int map(int memfd, mount_memory **out, pd_error *err)
{
    struct stat status;
    if (fstat(memfd, &status) < 0 || (status.st_size == 0 && ftruncate(memfd, sizeof **out) < 0))
        return pd_fail_errno(err, errno, "cannot size the mount's memory");
    mount_memory *memory = mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
    if (memory == MAP_FAILED)
        return pd_fail_errno(err, errno, "cannot map the mount's memory");
    if (memory->version != 0 && memory->version != MEMORY_VERSION)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "this mount was served by a pager of another release: drain the host and "
                       "tear it down first");
    memory->version = MEMORY_VERSION;
    *out = memory;
    return pin_slots(memory, err);
}

mount_memory *mount_memory_map(int memfd, pd_error *err)
{
    mount_memory *memory = NULL;
    return map(memfd, &memory, err) < 0 ? NULL : memory;
}
