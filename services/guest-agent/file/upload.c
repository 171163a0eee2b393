#include "services/guest-agent/file/upload.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/random.h"
#include "services/guest-agent/file/attributes.h"
#include "services/guest-agent/guest/path.h"

enum { DEFAULT_MODE = 0644 };

static int check_target(const WriteTarget *target, pd_error *err)
{
    if (file_require_path(target->path, "path", err) < 0)
        return -1;
    if (target->path.data[target->path.len - 1] == '/')
        return pd_fail(err, PD_INVALID_ARGUMENT, "the path ends in '/'; add the file's name");
    if (target->mode & ~ALLPERMS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "mode 0%o has more than permission bits",
                       target->mode);
    return attributes_check(PD_STRING_MAP(target, attributes), err);
}

/* Follows a link at the end of the path. False for one that leads nowhere. */
static bool follow_link(struct upload *upload, pd_arena *arena)
{
    struct stat status;
    if (lstat(upload->path, &status) < 0 || !S_ISLNK(status.st_mode))
        return true;
    pd_autofree char *resolved = realpath(upload->path, NULL);
    if (resolved)
        upload->path = pd_arena_strdup(arena, resolved);
    return resolved != NULL;
}

static int open_file(struct upload *upload, bool in_place, pd_arena *arena, pd_error *err)
{
    if (!in_place && follow_link(upload, arena)) {
        upload->fd = open(path_parent(upload->path, arena), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
        upload->nameless = upload->fd >= 0;
        /* /proc and /sys, for example, have no nameless files. */
        if (upload->nameless || (errno != EOPNOTSUPP && errno != EACCES))
            return upload->nameless ? 0 : file_fail(err, errno, "write", upload->path);
    }
    upload->fd =
        open(upload->path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
             DEFAULT_MODE);
    if (upload->fd < 0 && errno == ENXIO)
        return pd_fail(err, PD_FAILED_PRECONDITION, "cannot write '%s': nothing reads from it",
                       upload->path);
    return upload->fd < 0 ? file_fail(err, errno, "write", upload->path) : 0;
}

int upload_open(struct upload *upload, const char *path, const WriteTarget *target,
                const struct user *user, pd_arena *arena, pd_error *err)
{
    *upload = (struct upload){.fd = -1, .path = path};
    if (check_target(target, err) < 0 ||
        file_make_directories(user, path_parent(path, arena), arena, err) < 0)
        return -1;
    struct stat old;
    bool existed = stat(path, &old) == 0;
    if (!existed && errno != ENOENT)
        return file_fail(err, errno, "write", path);
    if (!existed)
        old = (struct stat){
            .st_mode = S_IFREG | DEFAULT_MODE, .st_uid = user->uid, .st_gid = user->gid};
    if (S_ISDIR(old.st_mode))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is a directory; name a file in it", path);
    if (open_file(upload, target->in_place || !S_ISREG(old.st_mode), arena, err) < 0)
        return -1;
    if (!S_ISREG(old.st_mode))
        return 0;

    /* The owner first, since changing it clears setuid. Some file systems have no owners. */
    bool is_new = upload->nameless || !existed;
    if (is_new && fchown(upload->fd, old.st_uid, old.st_gid) < 0 && errno != EPERM)
        return file_fail(err, errno, "hand over", path);
    if ((upload->nameless || target->mode) &&
        fchmod(upload->fd, target->mode ? target->mode : old.st_mode & ALLPERMS) < 0)
        return file_fail(err, errno, "set the mode of", path);
    return attributes_replace(upload->fd, PD_STRING_MAP(target, attributes), err);
}

/* A link cannot replace a file, so it takes a name beside it first. */
static int replace(const struct upload *upload, pd_arena *arena, pd_error *err)
{
    char id[PD_ID_SIZE];
    pd_random_id(id);
    const char *temporary =
        pd_arena_format(arena, "%s/" TEMPORARY_PREFIX "%s", path_parent(upload->path, arena), id);
    if (linkat(upload->fd, "", AT_FDCWD, temporary, AT_EMPTY_PATH) == 0 &&
        rename(temporary, upload->path) == 0)
        return 0;
    int cause = errno;
    unlink(temporary);
    return file_fail(err, cause, "replace", upload->path);
}

int upload_commit(const struct upload *upload, pd_arena *arena, pd_error *err)
{
    if (!upload->nameless)
        return 0;
    if (linkat(upload->fd, "", AT_FDCWD, upload->path, AT_EMPTY_PATH) < 0 &&
        (errno == EEXIST ? replace(upload, arena, err)
                         : file_fail(err, errno, "write", upload->path)) < 0)
        return -1;
    /* Setting this time alone tells those who watch the directory that the file was written. */
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {.tv_nsec = UTIME_NOW}};
    utimensat(AT_FDCWD, upload->path, times, 0);
    return 0;
}
