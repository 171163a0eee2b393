#include "services/guest-agent/boot/image.h"

#include <errno.h>
#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"

enum { MAX_LINKS = 40, WALK_DESCRIPTORS = 16 };

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

int image_make_mount_point(const char *path, pd_error *err)
{
    struct stat status;
    pd_autofree char *aside = pd_format("%s.image", path);
    if (lstat(path, &status) == 0 && !S_ISDIR(status.st_mode) && rename(path, aside) < 0 &&
        unlink(path) < 0)
        return pd_fail_errno(err, errno, "cannot move %s out of the way", path);
    return pd_directory_make(path, 0755, err);
}

/* `path` with the first link that leads nowhere replaced by its target, or NULL if it has none. */
static char *follow_broken_link(const char *path)
{
    for (const char *end = path; *end;) {
        const char *slash = end;
        end = strchrnul(end + 1, '/');
        pd_autofree char *prefix = pd_format("%.*s", (int)(end - path), path);
        char target[PATH_MAX];
        ssize_t length = is_directory(prefix) ? -1 : readlink(prefix, target, sizeof target);
        if (length > 0)
            return pd_format("%.*s%.*s%s", target[0] == '/' ? 0 : (int)(slash + 1 - path), path,
                             (int)length, target, end);
    }
    return NULL;
}

int image_make_directory(const char *path, pd_error *err)
{
    if (is_directory(path))
        return 0;
    pd_autofree char *resolved = pd_strdup(path);
    char *next;
    for (int links = 0; links < MAX_LINKS && (next = follow_broken_link(resolved)); links++) {
        free(resolved);
        resolved = next;
    }
    if (pd_directory_make(resolved, 0755, err) < 0)
        return -1;
    return is_directory(path) ? 0 : pd_fail_errno(err, ENOTDIR, "cannot make %s", path);
}

static void provide_directory(const char *path, mode_t mode)
{
    pd_error err;
    if (is_directory(path))
        return;
    if (image_make_directory(path, NULL) < 0 && image_make_mount_point(path, &err) < 0)
        pd_log_warn("%s", err.message);
    else if (chmod(path, mode) < 0)
        pd_log_warn("cannot set the mode of %s: %m", path);
}

static void remove_broken_link(const char *path)
{
    if (access(path, F_OK) < 0)
        unlink(path);
}

/* Daemons refuse to start over these, or take them for a running copy of themselves. */
static int remove_if_stale(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (kind == FTW_F &&
        (S_ISSOCK(status->st_mode) || fnmatch("*.pid", path + place->base, 0) == 0))
        unlink(path);
    return 0;
}

void image_prepare(void)
{
    provide_directory("/etc", 0755);
    provide_directory("/tmp", 01777);
    remove_broken_link("/etc/hosts");
    remove_broken_link("/etc/hostname");
    if (symlink("/proc/self/mounts", "/etc/mtab") < 0 && errno != EEXIST)
        pd_log_warn("cannot make /etc/mtab: %m");
    nftw("/run", remove_if_stale, WALK_DESCRIPTORS, FTW_PHYS | FTW_MOUNT);
}
