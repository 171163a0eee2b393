#include "common/confine/root.h"

#include <errno.h>
#include <libgen.h>
#include <sched.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/capture.h"
#include "common/base/file.h"

int pd_root_show(const char *source, const char *target, pd_error *err)
{
    pd_autofree char *path = pd_format(".%s", target);
    pd_autofree char *parent = pd_strdup(path);
    if (pd_directory_make(dirname(parent), 0755, err) < 0)
        return -1;
    if (mknod(path, S_IFREG | 0444, 0) < 0 || mount(source, path, NULL, MS_BIND, NULL) < 0 ||
        mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) < 0)
        return pd_fail_errno(err, errno, "cannot put %s into a jail's root", source);
    return 0;
}

int pd_root_show_all(const pd_root_files *files, pd_error *err)
{
    for (const pd_root_file *file = files->first; file; file = file->next)
        if (pd_root_show(file->source, file->target, err) < 0)
            return -1;
    return 0;
}

void pd_root_files_add(pd_root_files *files, const char *source, const char *target)
{
    pd_root_file *file = pd_arena_new(files->arena, pd_root_file);
    *file = (pd_root_file){pd_arena_strdup(files->arena, source),
                           pd_arena_strdup(files->arena, target), files->first};
    files->first = file;
}

/* The loader lists "name => /path (address)" for a library, and "/path (address)" for itself. */
int pd_root_files_add_libraries(pd_root_files *files, const char *program, const char *folder,
                                pd_error *err)
{
    pd_autobuffer pd_buffer output = {0};
    if (pd_capture_output((const char *[]){program, NULL},
                          (const char *[]){"LD_TRACE_LOADED_OBJECTS=1", NULL}, &output, err) < 0)
        return pd_wrap(err, "cannot list the libraries of %s", program);
    pd_autofree char *text = pd_strdup(pd_buffer_text(&output));
    char *listing = text;
    for (char *line; (line = strsep(&listing, "\n"));) {
        char *path = strchr(line, '/');
        char *address = path ? strstr(path, " (0x") : NULL;
        if (!address)
            continue;
        *address = '\0';
        const char *name = line + strspn(line, " \t");
        pd_autofree char *target =
            name == path ? pd_strdup(path)
                         : pd_format("%s/%.*s", folder, (int)strcspn(name, " "), name);
        pd_root_files_add(files, path, target);
    }
    return 0;
}

static int build(const char *mount_point, pd_root_filler *fill, const void *user, int *namespace_fd,
                 pd_error *err)
{
    if ((*namespace_fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("paddock", mount_point, "tmpfs", MS_NOSUID, "mode=755") < 0 || chdir(mount_point) < 0)
        return pd_fail_errno(err, errno, "cannot mount a root for a jail");
    if (fill(user, err) < 0)
        return -1;
    /* The old root ends up on top of the new one, from where it is unmounted. */
    if (mount(NULL, ".", NULL, MS_REMOUNT | MS_RDONLY | MS_NOSUID, NULL) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
        return pd_fail_errno(err, errno, "cannot change to a jail's root");
    return 0;
}

int pd_root_make(const char *mount_point, pd_root_filler *fill, const void *user, int *namespace_fd,
                 pd_error *err)
{
    pd_autoclose int home = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (home < 0 || unshare(CLONE_NEWNS) < 0)
        return pd_fail_errno(err, errno, "cannot make a mount namespace");
    int result = build(mount_point, fill, user, namespace_fd, err);
    pd_assert(setns(home, CLONE_NEWNS) == 0);
    return result;
}

int pd_root_enter(int namespace_fd, pd_error *err)
{
    /* Copying the prepared namespace costs far less than leaving a copy of the host's. */
    if (setns(namespace_fd, CLONE_NEWNS) < 0 || unshare(CLONE_NEWNS) < 0)
        return pd_fail_errno(err, errno, "cannot enter a jail's root");
    return 0;
}
