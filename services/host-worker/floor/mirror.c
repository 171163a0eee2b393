#include "services/host-worker/floor/mirror.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/memory.h"

enum { CHUNK = 1 << 20, DIRECT_IO_ALIGNMENT = 4096 };

static off_t next_data(int fd, off_t from, off_t size)
{
    off_t found = lseek(fd, from, SEEK_DATA);
    return found < 0 ? size : found;
}

int mirror_file(int source, int target, pd_error *err)
{
    struct stat status;
    if (fstat(source, &status) < 0 || ftruncate(target, status.st_size) < 0)
        return pd_fail_errno(err, errno, "cannot size a copy");
    off_t size = status.st_size;
    pd_autofree char *wanted = aligned_alloc(DIRECT_IO_ALIGNMENT, CHUNK);
    pd_autofree char *present = pd_alloc(CHUNK);
    pd_assert(wanted);
    for (off_t at = 0;; at += CHUNK) {
        off_t in_source = next_data(source, at, size);
        off_t in_target = next_data(target, at, size);
        if (PD_MIN(in_source, in_target) >= size)
            return 0;
        at = PD_MIN(in_source, in_target) / CHUNK * CHUNK;
        ssize_t length = PD_MIN(size - at, (off_t)CHUNK);
        /* Reading a hole would fill the page cache with zeros. */
        memset(present, 0, CHUNK);
        if (pread(source, wanted, CHUNK, at) != length ||
            (in_target < at + length && pread(target, present, CHUNK, at) != length) ||
            (memcmp(wanted, present, length) != 0 && pwrite(target, wanted, length, at) != length))
            return pd_fail_errno(err, errno, "cannot copy");
    }
}
