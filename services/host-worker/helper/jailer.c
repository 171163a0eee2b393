/* Starts Firecracker under its own jailer.
 *
 * The jailer copies Firecracker into a folder, makes that the root of a new mount namespace, adds
 * the device nodes and gives up root. Here that folder is a tmpfs which no other process sees, so
 * nothing of it outlasts the VMM. Firecracker installs its seccomp filters itself. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "services/host-worker/helper/vmm_root.h"
#include "services/host-worker/launch/firecracker.h"

/* In the root that the jailer starts from. */
#define FIRECRACKER "/firecracker"
#define JAILER "/jailer"
#define JAILS "/jails"

/* Firecracker can write to both file systems, so both are small. The jail holds a copy of the
 * program, and the VMM's folder two sockets and the state of the devices. */
#define JAIL_OPTIONS "size=64m,nr_inodes=64,mode=700"
#define VMM_FOLDER_OPTIONS "size=16m,nr_inodes=16,mode=2770"

enum { MAX_BELONGINGS = 6 };

/* A copy of the host's mount of one file or folder, which is not yet attached anywhere. */
typedef struct belonging {
    const char *name; /* in the jail */
    int mount;
} belonging;

typedef struct belongings {
    belonging items[MAX_BELONGINGS];
    size_t count;
} belongings;

static void belongings_done(belongings *all)
{
    while (all->count)
        pd_close(&all->items[--all->count].mount);
}

static int list_files(const launch_host *host, pd_root_files *files, pd_error *err)
{
    (void)err;
    pd_root_files_add(files, host->vmm.program.path, FIRECRACKER);
    pd_root_files_add(files, host->vmm.jailer.path, JAILER);
    return 0;
}

static int fill_root(const launch_host *host, pd_error *err)
{
    (void)host;
    return pd_directory_make("." JAILS, 0700, err);
}

static int take(belongings *all, const char *path, const char *name, uint64_t attributes,
                pd_error *err)
{
    struct mount_attr wanted = {
        .attr_set = attributes | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC,
        .propagation = MS_PRIVATE,
    };
    pd_assert(all->count < MAX_BELONGINGS);
    int copy = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    all->items[all->count++] = (belonging){name, copy};
    if (copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH, &wanted, sizeof wanted) < 0)
        return pd_fail_errno(err, errno, "cannot take %s into the jail", path);
    return 0;
}

/* Firecracker opens its files by name, after it has given up root. */
static int hand_over_files(const launch_plan *plan, pd_error *err)
{
    const char *paths[] = {plan->disk, plan->modules, plan->memory};
    for (size_t i = 0; i < PD_COUNT(paths); i++)
        if (chown(paths[i], plan->uid, (gid_t)-1) < 0)
            return pd_fail_errno(err, errno, "cannot give %s to the VMM", paths[i]);
    return 0;
}

/* What Firecracker makes in it inherits the worker's group. */
static int make_vmm_folder(const launch_host *host, const launch_plan *plan, belongings *all,
                           pd_error *err)
{
    pd_autofree char *path = pd_format("%s/" VM_VMM_DIR, plan->folder);
    pd_autofree char *options =
        pd_format(VMM_FOLDER_OPTIONS ",uid=%u,gid=%u", plan->uid, host->worker_gid);
    /* The worker may look in before it is mounted, and must find it empty rather than locked. */
    umask(0);
    if (mkdir(path, 0755) < 0 ||
        mount("paddock", path, "tmpfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, options) < 0)
        return pd_fail_errno(err, errno, "cannot mount %s", path);
    return take(all, path, VM_VMM_DIR, 0, err);
}

static int gather(const launch_host *host, const launch_plan *plan, belongings *all, pd_error *err)
{
    if (make_vmm_folder(host, plan, all, err) < 0 || hand_over_files(plan, err) < 0 ||
        take(all, plan->disk, JAIL_DISK, 0, err) < 0 ||
        take(all, plan->memory, JAIL_MEMORY, 0, err) < 0 ||
        take(all, plan->modules, JAIL_MODULES, MOUNT_ATTR_RDONLY, err) < 0)
        return -1;
    if (!plan->origin)
        return 0;
    if (take(all, plan->origin, JAIL_ORIGIN, MOUNT_ATTR_RDONLY, err) < 0)
        return -1;
    return take(all, plan->state, JAIL_LOADED_STATE, MOUNT_ATTR_RDONLY, err);
}

/* Into the working directory. */
static int attach(const belonging *item, pd_error *err)
{
    struct stat status;
    if (fstat(item->mount, &status) < 0 ||
        (S_ISDIR(status.st_mode) ? mkdir(item->name, 0) : mknod(item->name, S_IFREG, 0)) < 0 ||
        move_mount(item->mount, "", AT_FDCWD, item->name, MOVE_MOUNT_F_EMPTY_PATH) < 0)
        return pd_fail_errno(err, errno, "cannot put %s into the jail", item->name);
    return 0;
}

/* Makes and fills the folder that the jailer will choose. */
static int furnish(const char *vm_id, const belongings *all, pd_error *err)
{
    pd_autofree char *jail = pd_format(JAILS FIRECRACKER "/%s/root", vm_id);
    if (mount("paddock", JAILS, "tmpfs", MS_NOSUID, JAIL_OPTIONS) < 0)
        return pd_fail_errno(err, errno, "cannot mount the jail");
    if (pd_directory_make(jail, 0700, err) < 0)
        return -1;
    if (chdir(jail) < 0 || mkdir("." VMM_ROOT_IMAGES, 0) < 0 ||
        mount(VMM_ROOT_IMAGES, "." VMM_ROOT_IMAGES, NULL, MS_BIND | MS_REC, NULL) < 0)
        return pd_fail_errno(err, errno, "cannot put the images into the jail");

    for (size_t i = 0; i < all->count; i++)
        if (attach(&all->items[i], err) < 0)
            return -1;
    return 0;
}

/* The helper has made the cgroups and the other namespaces, so the jailer is not asked to. */
static int exec_jailer(const launch_plan *plan, pd_error *err)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return pd_fail_errno(err, errno, "cannot prepare to run the jailer");
    /* The worker connects to Firecracker's sockets as a member of their group. */
    umask(0007);

    pd_autofree char *user = pd_format("%u", plan->uid);
    pd_autofree char *file_limit = pd_format("no-file=%ju", (uintmax_t)files.rlim_cur);
    /* clang-format off */
    const char *arguments[] = {
        JAILER,
        "--id", plan->vm_id,
        "--exec-file", FIRECRACKER,
        "--uid", user,
        "--gid", user,
        "--chroot-base-dir", JAILS,
        "--resource-limit", file_limit,
        "--",
        "--api-sock", (JAIL_API_SOCKET),
        "--level", "Error",
        NULL,
    };
    /* clang-format on */
    execve(JAILER, (char *const *)arguments, (char *const[]){NULL});
    return pd_fail_errno(err, errno, "cannot run the jailer");
}

static int exec(const launch_host *host, int root, const launch_plan *plan, const int *listeners,
                pd_error *err)
{
    (void)listeners; /* Firecracker makes its own. */
    pd_cleanup(belongings_done) belongings all = {0};
    if (gather(host, plan, &all, err) < 0 || pd_root_enter(root, err) < 0 ||
        furnish(plan->vm_id, &all, err) < 0)
        return -1;
    return exec_jailer(plan, err);
}

const launcher jailer_launcher = {.list_files = list_files, .fill_root = fill_root, .exec = exec};
