#include "services/host-worker/helper/vmm_root.h"

#include <errno.h>
#include <libgen.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/base/file.h"

int vmm_root_show(const char *source, const char *target, pd_error *err)
{
    pd_autofree char *path = pd_format(".%s", target);
    pd_autofree char *parent = pd_strdup(path);
    if (pd_directory_make(dirname(parent), 0755, err) < 0)
        return -1;
    if (mknod(path, S_IFREG | 0444, 0) < 0 || mount(source, path, NULL, MS_BIND, NULL) < 0 ||
        mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID | MS_NODEV, NULL) < 0)
        return pd_fail_errno(err, errno, "cannot put %s into the VMM's root", source);
    return 0;
}

static int show_images(const char *images_dir, pd_error *err)
{
    static const char *const names[] = {MACHINE_KERNEL, MACHINE_INITRAMFS, MACHINE_MODULES};
    for (size_t i = 0; i < PD_COUNT(names); i++) {
        pd_autofree char *source = pd_format("%s/%s", images_dir, names[i]);
        pd_autofree char *target = pd_format(VMM_ROOT_IMAGES "/%s", names[i]);
        struct stat image;
        if (stat(source, &image) == 0 && !(image.st_mode & S_IROTH))
            return pd_fail(err, PD_FAILED_PRECONDITION, "VMMs cannot read %s; chmod a+r it",
                           source);
        if (vmm_root_show(source, target, err) < 0)
            return -1;
    }
    return 0;
}

static int build(const launch_host *host, vmm_root_filler *fill, int *namespace_fd, pd_error *err)
{
    if ((*namespace_fd = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC)) < 0 ||
        mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
        mount("paddock", host->scratch_dir, "tmpfs", MS_NOSUID, "mode=755") < 0 ||
        chdir(host->scratch_dir) < 0)
        return pd_fail_errno(err, errno, "cannot mount a root for the VMM");
    if (show_images(host->images_dir, err) < 0 || fill(host, err) < 0)
        return -1;
    /* The old root ends up on top of the new one, from where it is unmounted. */
    if (mount(NULL, ".", NULL, MS_REMOUNT | MS_RDONLY | MS_NOSUID, NULL) < 0 ||
        syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0)
        return pd_fail_errno(err, errno, "cannot change to the VMM's root");
    return 0;
}

int vmm_root_make(const launch_host *host, vmm_root_filler *fill, int *namespace_fd, pd_error *err)
{
    pd_autoclose int home = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    if (home < 0 || unshare(CLONE_NEWNS) < 0)
        return pd_fail_errno(err, errno, "cannot make a mount namespace");
    int result = build(host, fill, namespace_fd, err);
    pd_assert(setns(home, CLONE_NEWNS) == 0);
    return result;
}

int vmm_root_enter(int namespace_fd, pd_error *err)
{
    /* Copying the prepared namespace costs far less than leaving a copy of the host's. */
    if (setns(namespace_fd, CLONE_NEWNS) < 0 || unshare(CLONE_NEWNS) < 0)
        return pd_fail_errno(err, errno, "cannot enter the VMM's root");
    return 0;
}
