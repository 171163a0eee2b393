#include "tests/unit/pager/scratch.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/file.h"
#include "services/host-worker/pager/store/disk.h"

typedef struct tally {
    int folder;
    size_t names;
    uint64_t bytes;
} tally;

scratch scratch_make(void)
{
    scratch folder = {"/tmp/pager-test-XXXXXX"};
    assert_non_null(mkdtemp(folder.path));
    folder.fd = open(folder.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    assert_true(folder.fd >= 0);
    return folder;
}

void scratch_remove(scratch *folder)
{
    pd_error err;
    pd_close(&folder->fd);
    assert_ok(pd_tree_remove(AT_FDCWD, folder->path, &err), &err);
}

static int tally_name(void *context, const char *name, pd_error *err)
{
    (void)err;
    tally *sum = context;
    struct stat status;
    if (fstatat(sum->folder, name, &status, 0) == 0) {
        sum->names++;
        sum->bytes += status.st_blocks * 512;
    }
    return 0;
}

static tally tally_folder(const scratch *folder, const char *path)
{
    pd_error err;
    pd_autoclose int fd = openat(folder->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    tally sum = {fd};
    assert_ok(disk_each_name(fd, tally_name, &sum, &err), &err);
    return sum;
}

size_t count_names(const scratch *folder, const char *path)
{
    return tally_folder(folder, path).names;
}

uint64_t bytes_stored(const scratch *folder, const char *path)
{
    return tally_folder(folder, path).bytes;
}

void fill_random(void *out, size_t length, uint64_t *seed)
{
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = next_random(seed);
        memcpy((char *)out + at, &word, PD_MIN(sizeof word, length - at));
    }
}

int plain_file(const scratch *folder, const char *name, const void *data, size_t length)
{
    pd_error err;
    assert_ok(pd_file_replace(folder->fd, name, data, length, 0600, false, &err), &err);
    return openat(folder->fd, name, O_RDWR | O_CLOEXEC);
}
