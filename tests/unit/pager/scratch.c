#include "tests/unit/pager/scratch.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "common/base/file.h"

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

size_t count_names(const scratch *folder, const char *path)
{
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    assert_non_null(pd_directory_list(folder->fd, path, &arena, &count, NULL));
    return count;
}

uint64_t bytes_stored(const scratch *folder, const char *path)
{
    pd_autoarena pd_arena arena = {0};
    size_t count = 0;
    char **names = pd_directory_list(folder->fd, path, &arena, &count, NULL);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        const char *file = pd_arena_format(&arena, "%s/%s", path, names[i]);
        if (fstatat(folder->fd, file, &status, 0) == 0)
            bytes += status.st_blocks * 512;
    }
    return bytes;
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
