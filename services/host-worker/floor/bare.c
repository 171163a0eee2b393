#include "services/host-worker/floor/bare.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/confine/child.h"
#include "services/host-worker/helper/network.h"

/* Firecracker makes its table of descriptors as large as it may be. */
enum { VMM_OPEN_FILES = 1024 };

static const bare_vmm *vmm_of(const bare_vm *self)
{
    return self->job->host->vmm.kind == PD_VMM_FIRECRACKER ? &bare_firecracker : &bare_qemu;
}

/* A file system that is mounted nowhere, and so goes with the process. */
static int make_folder(bare_vm *self, pd_error *err)
{
    pd_autoclose int tmpfs = fsopen("tmpfs", FSOPEN_CLOEXEC);
    if (tmpfs < 0 || fsconfig(tmpfs, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
        (self->folder = fsmount(tmpfs, FSMOUNT_CLOEXEC, 0)) < 0)
        return pd_fail_errno(err, errno, "cannot make a folder for sockets");
    return 0;
}

static int make_network(bare_vm *self, pd_error *err)
{
    if (unshare(CLONE_NEWNET) < 0 ||
        (self->network = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC)) < 0)
        return pd_fail_errno(err, errno, "cannot make a network namespace");
    return network_make(0, 0, err);
}

bare_vm *bare_new(const bare_job *job, pd_error *err)
{
    pd_auto(bare_vm) bare_vm *self = pd_new(bare_vm);
    *self = (bare_vm){job, .network = -1, .folder = -1, .state_fd = -1, .exit_fd = -1};
    for (size_t i = 0; i < BARE_MAX_FDS; i++)
        self->fds[i] = -1;
    self->fds[STDIN_FILENO] = open("/dev/null", O_RDONLY | O_CLOEXEC);
    self->fds[STDOUT_FILENO] = open("/dev/null", O_WRONLY | O_CLOEXEC);
    self->fds[STDERR_FILENO] = dup(STDERR_FILENO);
    self->fd_count = STDERR_FILENO + 1;
    if (make_folder(self, err) < 0 || make_network(self, err) < 0 ||
        vmm_of(self)->prepare(self, err) < 0)
        return NULL;
    return pd_take(self);
}

void bare_free(bare_vm *self)
{
    session_free(self->guest);
    if (self->pid > 0 && kill(self->pid, SIGKILL) == 0)
        waitpid(self->pid, NULL, 0);
    for (size_t i = 0; i < BARE_MAX_FDS; i++)
        pd_close(&self->fds[i]);
    pd_close(&self->exit_fd);
    pd_close(&self->state_fd);
    pd_close(&self->folder);
    pd_close(&self->network);
    pd_arena_done(&self->arena);
    free(self);
}

static _Noreturn void become_vmm(const bare_vm *self)
{
    pd_error err;
    const char *program = self->job->host->vmm.program.path;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    bool entered = setns(self->network, CLONE_NEWNET) == 0 && fchdir(self->folder) == 0;
    if (entered && pd_child_arrange_fds(self->fds, self->fd_count, &err) < 0)
        pd_child_die(&err);
    if (entered && setrlimit(RLIMIT_NOFILE, &(struct rlimit){VMM_OPEN_FILES, VMM_OPEN_FILES}) == 0)
        execve(program, self->argv, (char *[]){NULL});
    pd_error_set_errno(&err, errno, "cannot run %s", program);
    pd_child_die(&err);
}

static vmm_link link_of(const bare_vm *self)
{
    return (vmm_link){.folder = self->folder,
                      .exit_fd = self->exit_fd,
                      .deadline_ms = pd_monotonic_ms() + SESSION_PATIENCE_MS,
                      .shape = self->job->shape};
}

int bare_start(bare_vm *self, pd_error *err)
{
    if ((self->pid = fork()) < 0)
        return pd_fail_errno(err, errno, "cannot start the VMM");
    if (self->pid == 0)
        become_vmm(self);
    self->exit_fd = pidfd_open(self->pid, 0);
    vmm_link link = link_of(self);
    int stream;
    if (vmm_of(self)->restore(self, &link, &stream, err) < 0 ||
        !(self->guest = session_new(stream, err)))
        return -1;
    return session_activate(self->guest, "", self->job->user, self->job->workdir, err);
}

int bare_lift_limits(bare_vm *self, pd_error *err)
{
    vmm_link link = link_of(self);
    return vmm_of(self)->lift_limits ? vmm_of(self)->lift_limits(&link, err) : 0;
}

int bare_save(bare_vm *self, int64_t *stall_us, int64_t *bytes, pd_error *err)
{
    pd_autoclose int file = -1;
    vmm_link link = link_of(self);
    if (copies_make_file(self->job->files, &file, err) < 0 ||
        vmm_of(self)->save(&link, file, stall_us, err) < 0)
        return -1;
    *bytes = lseek(file, 0, SEEK_END);
    return 0;
}
