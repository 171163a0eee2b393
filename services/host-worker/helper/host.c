#include "services/host-worker/helper/host.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/log.h"
#include "services/host-worker/helper/fingerprint.h"
#include "services/host-worker/helper/lock.h"
#include "services/host-worker/helper/network.h"
#include "services/host-worker/helper/shelf.h"
#include "services/host-worker/helper/vmm_root.h"
#include "services/host-worker/launch/layout.h"

#define SCRATCH_DIR HOST_HELPER_DIR "/scratch"
#define SHELF_DIR HOST_HELPER_DIR "/vmms"

static const launcher *const launchers[] = {
    [PD_VMM_FIRECRACKER] = &jailer_launcher,
    [PD_VMM_QEMU_KVM] = &qemu_launcher,
    [PD_VMM_QEMU_EMULATED] = &qemu_launcher,
};

static int find_account(const helper_settings *settings, const char *key, const char *name,
                        helper_account *account, pd_error *err)
{
    const struct passwd *entry = getpwnam(name);
    if (!entry)
        return pd_fail(err, PD_NOT_FOUND,
                       "%s: there is no user '%s'; make it with useradd --system", key, name);
    if (entry->pw_uid == 0)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s: what reads a guest's bytes must not be root; name another account",
                       key);
    if (entry->pw_uid - settings->first_uid < settings->uid_count)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "%s: the uid of '%s' is one of the VMs'; change vm.first_uid", key, name);
    *account = (helper_account){entry->pw_uid, entry->pw_gid};
    return 0;
}

int host_choose_launch(const helper_settings *settings, pd_arena *arena, launch_host *launch,
                       pd_error *err)
{
    pd_autofree char *images = realpath(settings->images_dir, NULL);
    if (!images)
        return pd_fail_errno(err, errno,
                             "cannot find the images, which deploy/images/build.sh "
                             "makes, in %s",
                             settings->images_dir);
    launch->images_dir = pd_arena_strdup(arena, images);
    launch->disk_rate = (disk_rate){settings->limits.disk_mib_per_second * PD_MIB,
                                    settings->limits.disk_operations_per_second};
    launch->write_protection = settings->write_protection;
    pd_vmm_findings findings;
    pd_vmm_probe(settings->firecracker, &findings);
    if (pd_vmm_choose(&findings, settings->wish, settings->allow_emulation, &launch->vmm, err) < 0)
        return -1;
    /* An emulated CPU is the same on every host. */
    launch->cpu = launch->vmm.kind == PD_VMM_QEMU_EMULATED ? CPU_HOST : settings->cpu_baseline;
    return cpu_baseline_check(launch->cpu, err);
}

static int check_device(const char *path, const char *module, pd_error *err)
{
    pd_autoclose int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return pd_fail_errno(
            err, errno, "VMs need %s (try modprobe %s, or give it to the container)", path, module);
    return 0;
}

static int open_images(host *self, pd_error *err)
{
    const char *folder = self->launch.images_dir;
    const char *modules = pd_arena_format(&self->arena, "%s/" MACHINE_MODULES, folder);
    const char *release = pd_arena_format(&self->arena, "%s/" MACHINE_KERNEL_RELEASE, folder);
    if ((self->modules_fd = open(modules, O_RDONLY | O_CLOEXEC)) < 0)
        return pd_fail_errno(err, errno, "cannot open %s", modules);
    pd_autobuffer pd_buffer text = {0};
    if (pd_file_read(AT_FDCWD, release, PD_KIB, &text, err) < 0)
        return -1;
    const char *line = pd_buffer_text(&text);
    self->guest_kernel = pd_arena_copy(&self->arena, line, strcspn(line, "\r\n"));
    return 0;
}

static int check_needs(host *self, pd_error *err)
{
    const helper_settings *settings = self->settings;
    if (find_account(settings, "worker_user", settings->worker_user, &self->worker, err) < 0 ||
        find_account(settings, "pager_user", settings->pager_user, &self->pager, err) < 0 ||
        check_device("/dev/fuse", "fuse", err) < 0 ||
        check_device("/dev/net/tun", "tun", err) < 0 ||
        host_choose_launch(settings, &self->arena, &self->launch, err) < 0 ||
        fingerprint_host(&self->launch, self->fingerprint, err) < 0 || open_images(self, err) < 0)
        return -1;
    return network_check(settings->limits.network_mib_per_second * PD_MIB, err);
}

static int open_dir(host *self, pd_error *err)
{
    const char *wanted = self->settings->host_dir;
    if (pd_directory_make(wanted, 0755, err) < 0)
        return -1;
    pd_autofree char *dir = realpath(wanted, NULL);
    struct stat status;
    if (!dir || (self->dir_fd = open(dir, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        fstat(self->dir_fd, &status) < 0)
        return pd_fail_errno(err, errno, "cannot open %s", wanted);
    if (status.st_uid != 0 || (status.st_mode & 022))
        return pd_fail(err, PD_FAILED_PRECONDITION,
                       "%s must belong to root, and be writable by nobody else", dir);
    self->dir = pd_arena_strdup(&self->arena, dir);
    return 0;
}

static int make_folders(const host *self, pd_error *err)
{
    const helper_account root = {0, 0};
    const struct {
        const char *name;
        helper_account owner;
        mode_t mode;
    } folders[] = {
        {".", root, 0755},
        {HOST_HELPER_DIR, root, 0700},
        {SCRATCH_DIR, root, 0700},
        {SHELF_DIR, root, 0700},
        {HOST_VMS_DIR, {0, self->worker.gid}, 0750},
        {HOST_PAGER_DIR, self->pager, 0700},
        {HOST_WORKER_DIR, self->worker, 0700},
        {HOST_STARTED_DIR, self->worker, 0700},
    };
    for (size_t i = 0; i < PD_COUNT(folders); i++) {
        const char *name = folders[i].name;
        if ((mkdirat(self->dir_fd, name, 0700) < 0 && errno != EEXIST) ||
            fchownat(self->dir_fd, name, folders[i].owner.uid, folders[i].owner.gid, 0) < 0 ||
            fchmodat(self->dir_fd, name, folders[i].mode, 0) < 0)
            return pd_fail_errno(err, errno, "cannot make %s/%s", self->dir, name);
    }
    return 0;
}

static int add_vmm(host *self, const vmm_copy *vmm, pd_error *err)
{
    pd_autoclose int root = -1;
    if (vmm_root_make(&self->launch, self->launcher, &vmm->files, &root, err) < 0)
        return -1;
    self->vmms[self->vmm_count++] = (host_vmm){vmm->version, pd_take_fd(&root)};
    return 0;
}

/* The host can do without them, so a failure here is only logged. */
static void add_kept_vmms(host *self, const vmm_copy *installed)
{
    const shelf copies = {pd_arena_format(&self->arena, "%s/" SHELF_DIR, self->dir),
                          self->launch.vmm.kind};
    size_t limit = self->settings->kept_vmms;
    pd_error err;
    if (limit > 0 && shelf_put(&copies, installed, &err) < 0)
        pd_log_warn("cannot keep this VMM for after an upgrade: %s", err.message);
    vmm_copy others[HELPER_MAX_KEPT_VMMS];
    size_t count = shelf_take(&copies, installed->version, limit, &self->arena, others);
    for (const vmm_copy *each = others; each < others + count; each++)
        if (add_vmm(self, each, &err) < 0)
            pd_log_warn("cannot use the kept VMM %u.%u: %s", each->version.major,
                        each->version.minor, err.message);
}

static int prepare_launcher(host *self, pd_error *err)
{
    self->launch.scratch_dir = pd_arena_format(&self->arena, "%s/" SCRATCH_DIR, self->dir);
    self->launch.worker_uid = self->worker.uid;
    self->launch.worker_gid = self->worker.gid;
    self->launcher = launchers[self->launch.vmm.kind];
    vmm_copy installed = {self->launch.vmm.program.version, {&self->arena}};
    if (self->launcher->list_files(&self->launch, &installed.files, err) < 0 ||
        add_vmm(self, &installed, err) < 0)
        return -1;
    add_kept_vmms(self, &installed);
    return 0;
}

host *host_open(const helper_settings *settings, pd_error *err)
{
    pd_auto(host) host *self = pd_new(host);
    *self = (host){.settings = settings, .dir_fd = -1, .lock_fd = -1, .modules_fd = -1};
    if (check_needs(self, err) < 0 || open_dir(self, err) < 0 ||
        lock_take(self->dir, false, &self->lock_fd, err) < 0 || make_folders(self, err) < 0 ||
        prepare_launcher(self, err) < 0)
        return NULL;
    self->groups = cgroups_locate(self->dir, &self->arena);
    return cgroups_make(&self->groups, err) < 0 ? NULL : pd_take(self);
}

void host_free(host *self)
{
    while (self->vmm_count)
        pd_close(&self->vmms[--self->vmm_count].root_fd);
    pd_close(&self->modules_fd);
    pd_close(&self->dir_fd);
    pd_close(&self->lock_fd);
    pd_arena_done(&self->arena);
    free(self);
}

const host_vmm *host_find_vmm(const host *self, pd_vmm_version version)
{
    for (size_t i = 0; i < self->vmm_count; i++)
        if (pd_vmm_same_series(self->vmms[i].version, version))
            return &self->vmms[i];
    return NULL;
}

int host_listen(const host *self, int folder, const char *name, int type, int *fd, pd_error *err)
{
    struct sockaddr_un address = socket_address_at(folder, name);
    pd_autoclose int listener = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    unlinkat(folder, name, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        fchownat(folder, name, self->worker.uid, 0, 0) < 0 || fchmodat(folder, name, 0600, 0) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return pd_fail_errno(err, errno, "cannot listen on %s", name);
    *fd = pd_take_fd(&listener);
    return 0;
}
