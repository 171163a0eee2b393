#include "services/guest-agent/boot/mounts.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "services/guest-agent/boot/boot.h"
#include "services/guest-agent/boot/image.h"
#include "services/guest-agent/boot/modules.h"
#include "services/guest-agent/egress/containers.h"

/* The kernel's headers export it only from Linux 6.4 on. */
#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)

#define ROOT_DISK "/dev/vda"
#define MODULES_DISK "/dev/vdb"
#define NEW_ROOT "/sysroot"
#define INERT (MS_NOSUID | MS_NODEV | MS_NOEXEC)

struct mount {
    const char *source;
    const char *target;
    const char *type;
    unsigned long flags;
    const char *options;
};

/* Without favordynmods, joining a cgroup waits for an RCU grace period. */
static const struct mount cgroups = {"cgroup2", "/sys/fs/cgroup", "cgroup2", INERT, "favordynmods"};

static int mount_one(const struct mount *entry, pd_error *err)
{
    if (image_make_mount_point(entry->target, err) < 0)
        return -1;
    if (mount(entry->source, entry->target, entry->type, entry->flags, entry->options) < 0)
        return pd_fail_errno(err, errno, "cannot mount %s on %s", entry->source, entry->target);
    return 0;
}

static int mount_disk(const struct mount *entry, pd_error *err)
{
    pd_autofree char *device = boot_await_device(entry->source, err);
    return device ? mount_one(entry, err) : -1;
}

int mount_devices(pd_error *err)
{
    /* By default, files written to /dev could take the half of memory that /dev/shm leaves. */
    static const struct mount devices = {"devtmpfs", "/dev", "devtmpfs", MS_NOSUID, "size=4m"};
    if (mount_one(&devices, err) < 0)
        return -1;
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/console", O_RDWR | O_NOCTTY) < 0 &&
            open("/dev/null", O_RDWR) < 0)
            return pd_fail_errno(err, errno, "cannot open the standard descriptors");
    return 0;
}

static int grow_root(pd_error *err)
{
    pd_autoclose int disk = open(ROOT_DISK, O_RDONLY | O_CLOEXEC);
    pd_autoclose int root = open(NEW_ROOT, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t bytes;
    struct statfs status;
    if (disk < 0 || root < 0 || ioctl(disk, BLKGETSIZE64, &bytes) < 0 || fstatfs(root, &status) < 0)
        return pd_fail_errno(err, errno, "cannot measure the root disk");
    uint64_t blocks = bytes / (uint64_t)status.f_bsize;
    if (ioctl(root, EXT4_IOC_RESIZE_FS, &blocks) < 0)
        return pd_fail_errno(err, errno, "cannot grow the root file system");
    return 0;
}

int mount_root(pd_error *err)
{
    /* Inode tables need no zeros, and writing them would fill the sandbox's layer. Under
     * noinit_itable a resize writes them at once; otherwise it leaves them to a thread, which that
     * option then stops. */
    if (mount_disk(&(struct mount){ROOT_DISK, NEW_ROOT, "ext4", MS_NOATIME}, err) < 0)
        return -1;
    /* ext4 will not grow once it has seen errors, but its owner still wants the files. */
    pd_error cause;
    if (grow_root(&cause) < 0)
        pd_log_warn("%s", cause.message);
    if (mount_one(
            &(struct mount){ROOT_DISK, NEW_ROOT, NULL, MS_REMOUNT | MS_NOATIME, "noinit_itable"},
            err) < 0 ||
        mount_one(&(struct mount){"/dev", NEW_ROOT "/dev", NULL, MS_MOVE}, err) < 0)
        return -1;
    if (chdir(NEW_ROOT) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0 ||
        chdir("/") < 0)
        return pd_fail_errno(err, errno, "cannot switch to the root disk");
    return 0;
}

static int make_links(pd_error *err)
{
    static const char *const links[][2] = {
        {"/proc/self/fd", "/dev/fd"},
        {"/proc/self/fd/0", "/dev/stdin"},
        {"/proc/self/fd/1", "/dev/stdout"},
        {"/proc/self/fd/2", "/dev/stderr"},
        /* The agent is on no disk. Only root can follow these. */
        {"/proc/1/exe", MODPROBE},
        {"/proc/1/exe", RUNC_FRONT},
    };
    for (size_t i = 0; i < PD_COUNT(links); i++)
        if (symlink(links[i][0], links[i][1]) < 0)
            return pd_fail_errno(err, errno, "cannot make %s", links[i][1]);
    return 0;
}

/* For the image's own modprobe. An image without /lib has none, and does not get the folder. */
static int show_modules(pd_error *err)
{
    struct utsname system;
    uname(&system);
    pd_autofree char *target = pd_format("/lib/modules/%s", system.release);
    if (access("/lib/.", F_OK) < 0)
        return 0;
    if (image_make_directory("/lib/modules", err) < 0)
        return -1;
    return mount_one(&(struct mount){MODULES_DIR, target, NULL, MS_BIND}, err);
}

/* A guest without them still runs. */
static void mount_modules(void)
{
    static const struct mount modules = {MODULES_DISK, MODULES_DIR, "erofs", MS_RDONLY | INERT};
    pd_error err;
    if (mount_one(&modules, &err) < 0 || modules_enable(&err) < 0 || show_modules(&err) < 0)
        pd_log_warn("kernel modules may not load: %s", err.message);
}

/* As udev would. Mounting and making interfaces still take their privileges. */
static void open_devices_to_all(void)
{
    static const char *const devices[] = {"/dev/fuse", "/dev/net/tun"};
    for (size_t i = 0; i < PD_COUNT(devices); i++)
        if (chmod(devices[i], 0666) < 0 && errno != ENOENT)
            pd_log_warn("cannot open %s to all users: %m", devices[i]);
}

int mount_system(pd_error *err)
{
    /* The sizes of the tmpfs mounts leave memory for a command that empties them. */
    static const struct mount mounts[] = {
        {"proc", "/proc", "proc", INERT},
        {"sysfs", "/sys", "sysfs", INERT},
        {"fusectl", "/sys/fs/fuse/connections", "fusectl", INERT},
        {"devpts", "/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "gid=5,mode=620,ptmxmode=666"},
        {"mqueue", "/dev/mqueue", "mqueue", INERT},
        {"tmpfs", "/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777,size=50%"},
        {"tmpfs", RUN_DIR, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755,size=16m"},
        {"tmpfs", "/run/lock", "tmpfs", INERT, "mode=1777,size=1m"},
    };
    if (image_make_mount_point("/run", err) < 0)
        return -1;
    for (size_t i = 0; i < PD_COUNT(mounts); i++)
        if (mount_one(&mounts[i], err) < 0)
            return -1;
    if (mount_one(&cgroups, err) < 0)
        return -1;
    image_prepare();
    mount_modules();
    open_devices_to_all();
    /* As under systemd, which container engines count on to pass mounts to and from containers. */
    if (mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL) < 0)
        return pd_fail_errno(err, errno, "cannot share the mounts");
    return make_links(err);
}

int mount_cgroups_again(pd_error *err)
{
    if (umount2(cgroups.target, MNT_DETACH) < 0)
        return pd_fail_errno(err, errno, "cannot unmount %s", cgroups.target);
    return mount_one(&cgroups, err);
}
