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

/* `wanted` and `present` have room for a chunk. */
static int mirror_chunk(int source, int target, off_t at, ssize_t length, char *wanted,
                        char *present)
{
    /* Reading a hole would fill the page cache with zeros. */
    memset(present, 0, CHUNK);
    if (pread(source, wanted, CHUNK, at) != length ||
        (next_data(target, at, at + length) < at + length &&
         pread(target, present, CHUNK, at) != length))
        return -1;
    return memcmp(wanted, present, length) == 0 || pwrite(target, wanted, length, at) == length
               ? 0
               : -1;
}

int mirror_range(int source, int target, off_t start, off_t end, pd_error *err)
{
    struct stat status;
    if (fstat(source, &status) < 0 || ftruncate(target, status.st_size) < 0)
        return pd_fail_errno(err, errno, "cannot size a copy");
    off_t size = status.st_size;
    pd_autofree char *wanted = aligned_alloc(DIRECT_IO_ALIGNMENT, CHUNK);
    pd_autofree char *present = pd_alloc(CHUNK);
    pd_assert(wanted);
    for (off_t at = start;; at += CHUNK) {
        at = PD_MIN(next_data(source, at, size), next_data(target, at, size));
        if (at >= PD_MIN(end, size))
            return 0;
        at -= at % CHUNK;
        if (mirror_chunk(source, target, at, PD_MIN(size - at, (off_t)CHUNK), wanted, present) < 0)
            return pd_fail_errno(err, errno, "cannot copy");
    }
}
