#include "services/host-worker/pager/store/disk.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/memory.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are stored as they lie");

enum { PIECE_SIZE = 256 * 1024, SECTORS_FREED_QUICKLY = 512 };

int disk_read_header(int fd, const format_stamp *expected, void *header, size_t size, pd_error *err)
{
    format_stamp found;
    if (disk_read(fd, &found, sizeof found, 0, err) < 0)
        return -1;
    if (memcmp(found.magic, expected->magic, sizeof found.magic) != 0)
        return pd_fail(err, PD_DATA_LOSS, "its header is missing");
    if (found.version != expected->version)
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "it has format %u, and this release reads format %u: run the release that "
                       "wrote it",
                       found.version, expected->version);
    return disk_read(fd, header, size, 0, err);
}

int disk_read(int fd, void *out, size_t length, uint64_t offset, pd_error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, (char *)out + done, length - done, offset + done));
        if (count < 0)
            return pd_fail_errno(err, errno, "cannot read");
        if (count == 0)
            return pd_fail(err, PD_DATA_LOSS, "it ends early");
        done += count;
    }
    return 0;
}

int disk_write(int fd, const void *data, size_t length, uint64_t offset, pd_error *err)
{
    for (size_t done = 0; done < length;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pwrite(fd, (const char *)data + done, length - done, offset + done));
        if (count < 0)
            return pd_fail_errno(err, errno, "cannot write");
        done += count;
    }
    return 0;
}

int disk_each_data(int fd, uint64_t start, uint64_t end, disk_data_visitor *visit, void *context,
                   pd_error *err)
{
    pd_autofree void *piece = pd_alloc(PIECE_SIZE);
    for (uint64_t at = start; at < end;) {
        off_t data = lseek(fd, at, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            return 0;
        off_t hole = data < 0 ? -1 : lseek(fd, data, SEEK_HOLE);
        if (hole < 0)
            return pd_fail_errno(err, errno, "cannot seek");
        uint64_t stop = PD_MIN((uint64_t)hole, end);
        for (at = data; at < stop;) {
            size_t length = PD_MIN(stop - at, PIECE_SIZE);
            if (disk_read(fd, piece, length, at, err) < 0 ||
                visit(context, piece, length, at, err) < 0)
                return -1;
            at += length;
        }
    }
    return 0;
}

static void *close_and_free(void *fd)
{
    pd_close(fd);
    free(fd);
    return NULL;
}

void disk_discard(int fd)
{
    int *held = pd_new(int);
    *held = fd;
    struct stat status;
    pthread_t thread;
    if (fstat(fd, &status) == 0 && status.st_blocks > SECTORS_FREED_QUICKLY &&
        pthread_create(&thread, NULL, close_and_free, held) == 0)
        pthread_detach(thread);
    else
        close_and_free(held);
}
