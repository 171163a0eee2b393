#include "services/guest-agent/file/actor.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/reason.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/guest-agent/file/attributes.h"
#include "services/guest-agent/guest/path.h"

int file_fail(pd_error *err, int errnum, const char *verb, const char *path)
{
    if (errnum == ENOSPC || errnum == EDQUOT)
        return pd_fail_reason(err, PD_RESOURCE_EXHAUSTED, PD_REASON_DISK_FULL,
                              "cannot %s '%.700s': no space left on the disk; remove some files",
                              verb, path);
    if (errnum == ENOENT)
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_FILE_NOT_FOUND,
                              "cannot %s '%.700s': no such file or directory", verb, path);
    pd_error_set_errno(err, errnum, "cannot %s '%.700s'", verb, path);
    /* Whatever the kernel refuses is down to the file, and no fault of the platform. */
    if (err && (err->code == PD_INTERNAL || err->code == PD_UNAVAILABLE))
        err->code = PD_FAILED_PRECONDITION;
    return -1;
}

int file_require_path(ProtobufCBinaryData path, const char *field, pd_error *err)
{
    return path.len ? 0 : pd_fail(err, PD_INVALID_ARGUMENT, "%s is empty", field);
}

static char *link_target(const char *path, pd_arena *arena)
{
    char target[PATH_MAX] = "";
    if (realpath(path, target))
        return pd_arena_strdup(arena, target);
    ssize_t length = readlink(path, target, sizeof target - 1);
    target[PD_MAX(length, 0)] = '\0';
    const char *relative = target[0] == '/' ? target : pd_arena_format(arena, "./%s", target);
    return path_resolve(pd_bytes_of(relative), path_parent(path, arena), arena, NULL);
}

static Paddock__V1__FileType type_of(mode_t mode)
{
    switch (mode & S_IFMT) {
    case S_IFREG:
        return PADDOCK__V1__FILE_TYPE__FILE_TYPE_REGULAR;
    case S_IFDIR:
        return PADDOCK__V1__FILE_TYPE__FILE_TYPE_DIRECTORY;
    case S_IFLNK:
        return PADDOCK__V1__FILE_TYPE__FILE_TYPE_BROKEN_LINK;
    default:
        return PADDOCK__V1__FILE_TYPE__FILE_TYPE_OTHER;
    }
}

FileInfo *file_describe(const struct accounts *accounts, const char *path, pd_arena *arena,
                        pd_error *err)
{
    struct stat own;
    if (lstat(path, &own) < 0) {
        file_fail(err, errno == ENOTDIR ? ENOENT : errno, "find", path);
        return NULL;
    }
    FileInfo *info = pd_message_new(arena, &paddock__v1__file_info__descriptor);
    struct stat target = own;
    if (S_ISLNK(own.st_mode)) {
        info->link_target = pd_bytes_of(link_target(path, arena));
        if (stat(path, &target) < 0)
            target = own;
    }
    info->path = pd_bytes_of(pd_arena_strdup(arena, path));
    info->type = type_of(target.st_mode);
    info->size = (uint64_t)target.st_size;
    info->mode = target.st_mode & ALLPERMS;
    info->owner = account_name(accounts->users, own.st_uid, arena);
    info->group = account_name(accounts->groups, own.st_gid, arena);
    /* A file's time can be anything, and a Timestamp's cannot. */
    const int64_t last_second = INT64_C(253402300799);
    int64_t seconds = PD_MAX(PD_MIN(own.st_mtim.tv_sec, last_second), INT64_C(-62135596800));
    info->modify_time = pd_timestamp_new(arena, seconds * 1000000);
    info->modify_time->nanos = (int32_t)own.st_mtim.tv_nsec;
    attributes_describe(path, info, arena);
    return info;
}

/* 1 if it was made, 0 if it was there. */
static int make_directory(const struct user *user, const char *path, pd_error *err)
{
    struct stat status;
    if (mkdir(path, 0755) == 0) {
        /* Some file systems have no owners. */
        if (lchown(path, user->uid, user->gid) < 0 && errno != EPERM)
            return file_fail(err, errno, "hand over", path);
        return 1;
    }
    if (errno != EEXIST)
        return file_fail(err, errno, "make the directory", path);
    if (stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' exists and is not a directory", path);
    return 0;
}

int file_make_directories(const struct user *user, const char *path, pd_arena *arena, pd_error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    char *partial = pd_arena_strdup(arena, path);
    for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (make_directory(user, partial, err) < 0)
            return -1;
        *slash = '/';
    }
    return make_directory(user, path, err);
}
