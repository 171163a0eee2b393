#include "cli/copy/save.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/random.h"
#include "common/base/text.h"

static void drain_signals(void *user)
{
    (void)user;
    while (cli_next_signal())
        continue;
}

pd_watch *save_watch_signals(pd_loop *loop, pd_error *err)
{
    return cli_watch_signals(loop, drain_signals, NULL, err);
}

int save_in(int dir, const char *name, const char *shown, file_source source, pd_error *err)
{
    char suffix[PD_ID_SIZE];
    pd_random_id(suffix);
    pd_autofree char *draft = pd_format(".paddock-%s", suffix);
    file_traits traits = {0600, {.tv_nsec = UTIME_OMIT}};
    pd_autoclose int fd = openat(dir, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, traits.mode);
    if (fd < 0)
        return pd_fail_errno(err, errno, "cannot create %s", shown);
    int result = source.fill(source.user, fd, &traits, err);
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, traits.modify_time};
    if (result == 0 && (fchmod(fd, traits.mode & ACCESSPERMS) < 0 || futimens(fd, times) < 0 ||
                        renameat(dir, draft, dir, name) < 0))
        result = pd_fail_errno(err, errno, "cannot write %s", shown);
    if (result < 0)
        unlinkat(dir, draft, 0);
    return result;
}

static int replace(const char *path, file_source source, pd_loop *loop, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_auto(pd_watch) pd_watch *signals = save_watch_signals(loop, err);
    const char *folder = dirname(pd_arena_strdup(&arena, path));
    if (!signals || pd_directory_make(folder, 0755, err) < 0)
        return -1;
    pd_autoclose int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0)
        return pd_fail_errno(err, errno, "cannot create %s", path);
    return save_in(dir, basename(pd_arena_strdup(&arena, path)), path, source, err);
}

int save_file(const char *path, file_source source, pd_loop *loop, pd_error *err)
{
    if (pd_text_equal(path, "-"))
        return source.fill(source.user, STDOUT_FILENO, &(file_traits){0}, err);
    struct stat status;
    if (lstat(path, &status) < 0 || S_ISREG(status.st_mode))
        return replace(path, source, loop, err);
    /* An earlier copy out of a sandbox may have put it there. */
    if (S_ISLNK(status.st_mode))
        return pd_fail(
            err, PD_FAILED_PRECONDITION,
            "%s is a symbolic link; remove it, name what it leads to, or use - for stdout", path);
    pd_autoclose int device = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (device < 0)
        return pd_fail_errno(err, errno, "cannot write %s", path);
    return source.fill(source.user, device, &(file_traits){0}, err);
}
