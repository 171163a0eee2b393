#include "services/guest-agent/volume/kernel.h"

#include <errno.h>
#include <linux/fuse.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"

#define READ_AHEAD_KIB "1024"

static int send_to(int device, struct fuse_out_header header, const void *body, size_t length)
{
    header.len = (uint32_t)(sizeof header + length);
    const struct iovec parts[] = {{&header, sizeof header}, {(void *)body, length}};
    return writev(device, parts, PD_COUNT(parts)) < 0 ? -1 : 0;
}

int kernel_reply(const struct kernel_mount *mount, uint64_t unique, int error, const void *body,
                 size_t length)
{
    return send_to(mount->device, (struct fuse_out_header){.error = -error, .unique = unique}, body,
                   error ? 0 : length);
}

static uint64_t signal_set(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

bool kernel_is_killing(uint32_t thread)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGSTOP, SIGTSTP,
                                   SIGTTIN, SIGTTOU, SIGURG,  SIGWINCH};
    pd_autofree char *path = pd_format("/proc/%u/status", thread);
    pd_autobuffer pd_buffer contents = {0};
    if (pd_file_read(AT_FDCWD, path, 64 * PD_KIB, &contents, NULL) < 0)
        return false;
    const char *status = pd_buffer_text(&contents);
    uint64_t fatal = (signal_set(status, "\nSigPnd:") | signal_set(status, "\nShdPnd:")) &
                     ~(signal_set(status, "\nSigBlk:") | signal_set(status, "\nSigIgn:") |
                       signal_set(status, "\nSigCgt:"));
    for (size_t i = 0; i < PD_COUNT(harmless); i++)
        fatal &= ~(UINT64_C(1) << (harmless[i] - 1));
    return fatal != 0;
}

static int configure(int context, int device, const char *volume_id, bool read_only)
{
    char number[16];
    pd_text_format(number, sizeof number, "%d", device);
    const char *const values[][2] = {
        {"source", volume_id}, {"subtype", "volume"}, {"fd", number},
        {"rootmode", "40000"}, {"user_id", "0"},      {"group_id", "0"},
    };
    for (size_t i = 0; i < PD_COUNT(values); i++)
        if (fsconfig(context, FSCONFIG_SET_STRING, values[i][0], values[i][1], 0) < 0)
            return -1;
    const char *const flags[] = {"allow_other", "default_permissions", read_only ? "ro" : "rw"};
    for (size_t i = 0; i < PD_COUNT(flags); i++)
        if (fsconfig(context, FSCONFIG_SET_FLAG, flags[i], NULL, 0) < 0)
            return -1;
    return fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
}

/* A mount can only lower the default, with which a reader has one small request in flight. */
static void widen_read_ahead(int root)
{
    struct statx status;
    if (statx(root, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0)
        return;
    pd_autofree char *path =
        pd_format("/sys/class/bdi/%u:%u/read_ahead_kb", status.stx_dev_major, status.stx_dev_minor);
    pd_file_put(AT_FDCWD, path, READ_AHEAD_KIB, NULL);
}

static int open_place(const char *path, pd_error *err)
{
    if (pd_directory_make(path, 0755, err) < 0)
        return -1;
    int place = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return place < 0 ? pd_fail_errno(err, errno, "cannot open the directory") : place;
}

int kernel_mount(struct kernel_mount *mount, const char *volume_id, const char *path,
                 bool read_only, pd_error *err)
{
    *mount = (struct kernel_mount){-1, -1};
    pd_autoclose int place = open_place(path, err);
    if (place < 0)
        return -1;
    pd_autoclose int device = open("/dev/fuse", O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (device < 0)
        return pd_fail_errno(err, errno, "cannot open /dev/fuse");
    pd_autoclose int context = fsopen("fuse", FSOPEN_CLOEXEC);
    if (context < 0 || configure(context, device, volume_id, read_only) < 0)
        return pd_fail_errno(err, errno, "cannot make a FUSE file system");
    pd_autoclose int root = fsmount(context, FSMOUNT_CLOEXEC,
                                    MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOATIME |
                                        (read_only ? MOUNT_ATTR_RDONLY : 0));
    if (root < 0 ||
        move_mount(root, "", place, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return pd_fail_errno(err, errno, "the kernel refused");
    widen_read_ahead(root);
    *mount = (struct kernel_mount){pd_take_fd(&device), pd_take_fd(&root)};
    return 0;
}

void kernel_unmount(struct kernel_mount *mount)
{
    if (mount->root < 0)
        return;
    /* By its descriptor, since its path may lead elsewhere by now. What is on top goes first. */
    pd_autofree char *path = pd_format("/proc/self/fd/%d", mount->root);
    while (umount2(path, MNT_DETACH) == 0)
        continue;
    pd_close(&mount->root);
}

int kernel_sync(const struct kernel_mount *mount, pd_error *err)
{
    pd_autoclose int root = openat(mount->root, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || syncfs(root) < 0)
        return pd_fail_errno(err, errno, "cannot write out a volume's pages");
    return 0;
}

static void forget_inode(const struct kernel_mount *mount, uint64_t inode)
{
    const struct fuse_notify_inval_inode_out whole = {.ino = inode};
    send_to(mount->device, (struct fuse_out_header){.error = FUSE_NOTIFY_INVAL_INODE}, &whole,
            sizeof whole);
}

int kernel_forget(const struct kernel_mount *mount, const uint64_t *inodes, size_t count,
                  pd_error *err)
{
    forget_inode(mount, FUSE_ROOT_ID);
    for (size_t i = 0; i < count; i++)
        forget_inode(mount, inodes[i]);
    /* A remount that changes nothing still empties the mount's cache of names. */
    pd_autoclose int context = fspick(mount->root, "", FSPICK_EMPTY_PATH | FSPICK_CLOEXEC);
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
        return pd_fail_errno(err, errno, "cannot drop a volume's cache");
    return 0;
}
