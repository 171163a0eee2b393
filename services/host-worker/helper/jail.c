#include "services/host-worker/helper/jail.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/confine/child.h"
#include "services/host-worker/helper/console.h"
#include "services/host-worker/helper/diversion.h"
#include "services/host-worker/helper/network.h"
#include "services/host-worker/launch/layout.h"
#include "services/host-worker/launch/qemu_command.h"

#define RECORD "record"
#define NAMESPACES (CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS)
#define MAX_SOCKETS (PD_COUNT(qemu_launcher.sockets) - 1)

enum { RECORD_FORMAT = 1, MAX_OPEN_FILES = 1024 };

typedef struct record {
    uint32_t format;
    uint32_t uid;
    uint32_t kind;
    vm_shape shape;
} record;

typedef struct listeners {
    int fds[MAX_SOCKETS];
    size_t count;
} listeners;

static void listeners_done(listeners *sockets)
{
    while (sockets->count)
        close(sockets->fds[--sockets->count]);
}

cgroup_limits jail_limits(const vm_shape *shape, const helper_limits *limits)
{
    /* Page tables, the host's and KVM's, grow with the guest: 2 MiB each for every GiB. */
    uint64_t page_tables_mib = shape->memory_mib / 128;
    return (cgroup_limits){
        .cpu_percent = 100 * (uint64_t)shape->vcpus + limits->vmm_cpu_percent,
        .memory_bytes = (shape->memory_mib + page_tables_mib + limits->vmm_memory_mib) * PD_MIB,
        .threads = shape->vcpus + limits->vmm_threads,
    };
}

static jail *jail_new(const host *owner, const char *vm_id)
{
    jail *self = pd_new(jail);
    pd_text_copy(self->vm.id, sizeof self->vm.id, vm_id);
    self->folder = pd_format("%s/" HOST_VMS_DIR "/%s", owner->dir, vm_id);
    self->pidfd = self->console_fd = -1;
    return self;
}

void jail_free(jail *self)
{
    pd_close(&self->pidfd);
    pd_close(&self->console_fd);
    free(self->folder);
    free(self);
}

static int limit_resources(pd_error *err)
{
    static const struct {
        int resource;
        rlim_t limit;
    } limits[] = {
        {RLIMIT_CORE, 0}, {RLIMIT_NOFILE, MAX_OPEN_FILES}, {RLIMIT_MSGQUEUE, 0}, {RLIMIT_RTPRIO, 0},
        {RLIMIT_NICE, 0},
    };
    for (size_t i = 0; i < PD_COUNT(limits); i++)
        if (setrlimit(limits[i].resource, &(struct rlimit){limits[i].limit, limits[i].limit}) < 0)
            return pd_fail_errno(err, errno, "cannot set a resource limit");
    /* When the host runs out of memory, one VM should go, and not the pager that all depend on. */
    return pd_file_put(AT_FDCWD, "/proc/self/oom_score_adj", "500", err);
}

/* Renumbers `*root` and the listeners. Above all this closes the helper's FUSE descriptor. */
static int shed_descriptors(const jail *self, int *root, listeners *sockets, pd_error *err)
{
    int fds[3 + MAX_SOCKETS + 1] = {open("/dev/null", O_RDONLY)};
    /* Being a reader too, the VMM never meets a broken pipe. */
    if (console_open(self->folder, O_RDWR, &fds[STDOUT_FILENO], err) < 0 ||
        console_open(self->folder, O_WRONLY, &fds[STDERR_FILENO], err) < 0)
        return -1;
    int count = 3;
    for (size_t i = 0; i < sockets->count; i++) {
        fds[count] = sockets->fds[i];
        sockets->fds[i] = count++;
    }
    fds[count] = *root;
    *root = count++;
    return pd_child_arrange_fds(fds, (size_t)count, err);
}

static launch_plan plan_for(const host *owner, const jail *self, const helper_request *request)
{
    const char *snapshot_id = request->snapshot_id;
    bool restoring = snapshot_id[0] != '\0';
    const char *id = self->vm.id;
    return (launch_plan){
        .vm_id = id,
        .uid = self->uid,
        .shape = self->vm.shape,
        .cpu = request->cpu_baseline,
        .machine_revision = request->machine_revision,
        .folder = self->folder,
        .disk = file_path(owner->dir, vm_file(id, PART_DISK)),
        .modules = file_path(owner->dir, vm_file(id, PART_MODULES)),
        .memory = file_path(owner->dir, vm_file(id, PART_MEMORY)),
        .origin = restoring ? file_path(owner->dir, snapshot_file(snapshot_id, PART_MEMORY)) : NULL,
        .state = restoring ? file_path(owner->dir, snapshot_file(snapshot_id, PART_STATE)) : NULL,
    };
}

static _Noreturn void become_vmm(const host *owner, const jail *self, const helper_request *request,
                                 listeners *sockets)
{
    uint64_t network_rate = owner->settings->limits.network_mib_per_second * PD_MIB;
    launch_plan plan = plan_for(owner, self, request);
    int root = host_find_vmm(owner, request->vmm)->root_fd;
    pd_error err;
    pd_child_detach();
    if (shed_descriptors(self, &root, sockets, &err) < 0 || limit_resources(&err) < 0 ||
        network_make(self->uid, network_rate, &err) < 0)
        pd_child_die(&err);
    owner->launcher->exec(&owner->launch, root, &plan, sockets->fds, &err);
    pd_child_die(&err);
}

static int furnish(const host *owner, jail *self, listeners *sockets, pd_error *err)
{
    pd_autoclose int folder = open(self->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || fchown(folder, 0, owner->worker.gid) < 0)
        return pd_fail_errno(err, errno, "cannot set up %s", self->folder);
    record facts = {RECORD_FORMAT, self->uid, self->vm.kind, self->vm.shape};
    if (pd_file_replace(folder, RECORD, &facts, sizeof facts, 0600, false, err) < 0 ||
        console_make(self->folder, owner->worker.uid, err) < 0 ||
        console_open(self->folder, O_RDWR, &self->console_fd, err) < 0)
        return -1;
    for (const char *const *name = owner->launcher->sockets; *name; name++, sockets->count++)
        if (host_listen(owner, folder, *name, SOCK_STREAM, &sockets->fds[sockets->count], err) < 0)
            return -1;
    return 0;
}

static int start(const host *owner, pd_uid_range *uids, jail *self, const helper_request *request,
                 pd_error *err)
{
    pd_cleanup(listeners_done) listeners sockets = {0};
    cgroup_limits limits = jail_limits(&self->vm.shape, &owner->settings->limits);
    if (pd_uid_claim(uids, self->folder, &self->uid, err) < 0 ||
        furnish(owner, self, &sockets, err) < 0 ||
        cgroup_make(&owner->groups, self->vm.id, err) < 0 ||
        cgroup_limit(&owner->groups, self->vm.id, &limits, err) < 0)
        return -1;
    self->vm.pid = cgroup_fork(&owner->groups, self->vm.id, NAMESPACES, &self->pidfd, err);
    if (self->vm.pid == 0)
        become_vmm(owner, self, request, &sockets);
    return self->vm.pid < 0 ? -1 : 0;
}

jail *jail_launch(const host *owner, pd_uid_range *uids, const helper_request *request,
                  pd_error *err)
{
    pd_auto(jail) jail *self = jail_new(owner, request->vm_id);
    self->vm.kind = owner->launch.vmm.kind;
    self->vm.shape = request->shape;
    if (mkdir(self->folder, 0750) < 0) {
        pd_error_set_errno(err, errno, "cannot make %s", self->folder);
        return NULL;
    }
    if (start(owner, uids, self, request, err) < 0) {
        jail_remove(owner, self, NULL);
        return NULL;
    }
    return pd_take(self);
}

jail *jail_recover(const host *owner, const char *vm_id)
{
    jail *self = jail_new(owner, vm_id);
    pd_autofree char *path = pd_format("%s/" RECORD, self->folder);
    pd_autobuffer pd_buffer bytes = {0};
    record facts = {0};
    if (pd_file_read(AT_FDCWD, path, sizeof facts, &bytes, NULL) == 0 &&
        bytes.length == sizeof facts)
        memcpy(&facts, bytes.data, sizeof facts);
    if (facts.format == RECORD_FORMAT) {
        self->uid = facts.uid;
        self->vm.kind = facts.kind;
        self->vm.shape = facts.shape;
    }
    self->vm.pid = cgroup_find_process(&owner->groups, vm_id, &self->pidfd);
    console_open(self->folder, O_RDWR, &self->console_fd, NULL);
    return self;
}

int jail_open_handle(const jail *self, helper_handle handle, int *fd, pd_error *err)
{
    static const char *const files[] = {
        [HANDLE_MAPS] = "maps", [HANDLE_PAGEMAP] = "pagemap", [HANDLE_MEMORY] = "mem"};
    /* Until it has become the VMM, the process is a copy of the helper, and root. */
    pd_autofree char *path = pd_format("/proc/%d", self->vm.pid);
    pd_autoclose int process = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (pd_child_has_ended(self->pidfd, 0) || fstat(process, &status) < 0)
        return pd_fail(err, PD_UNAVAILABLE, "the VMM has ended");
    if (status.st_uid == 0 || status.st_uid != self->uid)
        return pd_fail(err, PD_UNAVAILABLE, "the VMM has not started yet");
    if (handle >= HANDLE_EGRESS_LISTENER)
        return diversion_open(self->pidfd, handle, fd, err);
    *fd = handle == HANDLE_TRACKER ? pidfd_getfd(self->pidfd, QEMU_TRACKER_FD, 0)
                                   : openat(process, files[handle], O_RDONLY | O_CLOEXEC);
    return *fd < 0 ? pd_fail_errno(err, errno, "cannot look into the VMM") : 0;
}

int jail_remove_folder(const char *folder, pd_error *err)
{
    pd_autofree char *mounted = pd_format("%s/" VM_VMM_DIR, folder);
    umount2(mounted, MNT_DETACH | UMOUNT_NOFOLLOW);
    return pd_tree_remove(AT_FDCWD, folder, err);
}

int jail_remove(const host *owner, jail *self, pd_error *err)
{
    if (!pd_child_has_ended(self->pidfd, 0)) {
        pidfd_send_signal(self->pidfd, SIGKILL, NULL, 0);
        return pd_fail(err, PD_ABORTED, "the VMM has been killed, but has not ended");
    }
    siginfo_t ending;
    if (self->pidfd >= 0)
        waitid(P_PIDFD, (id_t)self->pidfd, &ending, WEXITED | WNOHANG);
    if (cgroup_remove(&owner->groups, self->vm.id, err) < 0)
        return -1;
    pd_uid_release(self->uid, self->folder);
    return jail_remove_folder(self->folder, err);
}
