/* The host's VMM with one of its snapshots, but with no jail, pager, fleet or limit on its disk. */
#pragma once

#include "services/host-worker/floor/copies.h"
#include "services/host-worker/floor/session.h"
#include "services/host-worker/helper/launcher.h"
#include "services/host-worker/runtime/link.h"

enum { BARE_MAX_FDS = 10 };

typedef struct bare_job {
    const launch_host *host;
    const copies *files;
    vm_shape shape;
    const char *user;
    const char *workdir;
} bare_job;

typedef struct bare_vm {
    const bare_job *job;
    pd_arena arena;
    int network; /* a namespace with the tap */
    int folder;  /* the VMM's working directory */
    char **argv;
    int fds[BARE_MAX_FDS]; /* the VMM's, by number */
    size_t fd_count;
    int state_fd;
    pid_t pid; /* 0 until it has been started */
    int exit_fd;
    session *guest;
} bare_vm;

/* Does all that can be done ahead of a start, and moves the thread into the VM's network namespace.
 * `job` must outlast the result. */
bare_vm *bare_new(const bare_job *job, pd_error *err);
void bare_free(bare_vm *self);
PD_DEFINE_CLEANUP(bare_vm, bare_free)

/* Spawns the VMM, restores, sets the clock and reseeds. The VM ends with the calling thread. */
int bare_start(bare_vm *self, pd_error *err);

/* For a VM that runs. It is apart from the start, so that it need not be timed. */
int bare_lift_limits(bare_vm *self, pd_error *err);

/* Stops the VM, saves all of it into a plain file, and lets it run on. Its agent may be cut off. */
int bare_save(bare_vm *self, int64_t *stall_us, int64_t *bytes, pd_error *err);

/* What differs between VMMs. */
typedef struct bare_vmm {
    /* Sets `argv`, and adds the descriptors from 3 on. */
    int (*prepare)(bare_vm *self, pd_error *err);
    /* Returns once the vCPUs run, with a stream to the agent. */
    int (*restore)(const bare_vm *self, const vmm_link *link, int *stream, pd_error *err);
    int (*lift_limits)(const vmm_link *link, pd_error *err); /* may be NULL */
    int (*save)(const vmm_link *link, int file, int64_t *stall_us, pd_error *err);
} bare_vmm;

extern const bare_vmm bare_firecracker;
extern const bare_vmm bare_qemu;
