/* The folder that a sandbox sends to `paddock sandbox cp`, as tar.h lays it out. Nothing outside
 * the destination may change, and nothing in it be set-uid or special.
 *
 * It is unpacked by a thread whose root is a scratch folder, so a fault harms no file of this
 * machine's. That takes root. After a crash there, the input is in that folder. */
#include <ftw.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/copy/tar.h"
#include "common/base/file.h"
#include "tests/fuzz/support/tar.h"

struct job {
    int root, archive;
    bool with_top;
    int result;
    pd_error err;
};

static void *unpack_in_jail(void *user)
{
    struct job *job = user;
    require(unshare(CLONE_FS) == 0 && fchdir(job->root) == 0 && chroot(".") == 0);
    job->result = tar_unpack("into", job->with_top, job->archive, &job->err);
    return NULL;
}

static int require_plain(const char *path, const struct stat *status, int type, struct FTW *at)
{
    (void)path;
    (void)at;
    if (type != FTW_NS) {
        require(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode) || S_ISLNK(status->st_mode));
        require(!(status->st_mode & (S_ISUID | S_ISGID)));
    }
    return 0;
}

static void require_contained(const fuzz_folder *root, fuzz_bytes input, pd_arena *arena)
{
    size_t count;
    struct stat status;
    pd_autobuffer pd_buffer kept = {0};
    require(pd_directory_list(root->fd, ".", arena, &count, NULL) && count == 2);
    require(fstatat(root->fd, "input", &status, AT_SYMLINK_NOFOLLOW) == 0);
    require(status.st_mode == (S_IFREG | 0600) && status.st_nlink == 1);
    require(pd_file_read(root->fd, "input", input.length, &kept, NULL) == 0);
    require(fuzz_equal(input, fuzz_view(&kept)));
    nftw(root->path, require_plain, 16, FTW_PHYS);
}

static bool fuzz_one(fuzz_bytes input, pd_arena *arena)
{
    enum { MOST_NAMES = 200 }; /* the folder must not get too deep to remove */
    size_t slashes = 0;
    for (size_t i = 0; i < input.length; i++)
        slashes += input.data[i] == '/';
    if (slashes > MOST_NAMES)
        return false;
    fuzz_autofolder fuzz_folder root = fuzz_folder_new();
    fuzz_folder_put(&root, "input", input);
    require(mkdirat(root.fd, "into", 0700) == 0);
    pd_autoclose int archive = fuzz_tar(input, arena);
    struct job job = {root.fd, archive, input.length % 2};
    pthread_t thread;
    require(pthread_create(&thread, NULL, unpack_in_jail, &job) == 0);
    pthread_join(thread, NULL);
    require_contained(&root, input, arena);
    return job.result == 0 || fuzz_refused(&job.err);
}

FUZZ_PART("copied_folder", fuzz_one)
