/* One interface to this host's VMs, whichever VMM runs them.
 *
 * It runs in the unprivileged worker. The host helper does what needs root, and the pager serves
 * every RAM file and disk. All calls block, for a bounded time whatever the guest or its VMM does.
 * Calls on different VMs may run at once; calls on one VM may not. Ids are pd_random_id's. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/random.h"
#include "services/host-worker/launch/machine.h"

typedef struct runtime runtime;
typedef struct vm vm;

typedef struct runtime_info {
    char name[32];    /* "firecracker", "qemu-kvm" or "qemu-emulated" */
    char version[32]; /* the VMM's */
    char reason[256]; /* why the helper chose it */
    /* Covers the VMM and its version, the guest's kernel and its initramfs. A snapshot is only of
     * use under the fingerprint that it was saved under. */
    char fingerprint[65];
} runtime_info;

/* Joins the helper and the pager of the host whose folder is `host_dir`, waiting up to `wait_ms`
 * for them. Later restarts of either are ridden out. */
runtime *runtime_open(const char *host_dir, int64_t wait_ms, pd_error *err);
/* Release or destroy every vm first. VMs run on. */
void runtime_free(runtime *rt);
PD_DEFINE_CLEANUP(runtime, runtime_free)

const runtime_info *runtime_describe(const runtime *rt);

/* The VMs that an earlier worker left alive, running or stopped, with NULL after them. Whatever is
 * left of dead or half-made ones is removed. The caller frees the array. */
vm **runtime_adopt(runtime *rt, pd_error *err);

/* Boots a VM on a copy-on-write clone of the raw disk image open at `disk_fd`, grown to the shape's
 * size. The image must never change. Returns once the VMM runs, before the guest has booted. */
vm *vm_boot(runtime *rt, const char *vm_id, int disk_fd, const vm_shape *shape, pd_error *err);

/* Saves the memory, devices and disks of a VM, durably, and leaves it stopped. */
int vm_save(vm *machine, const char *snapshot_id, pd_error *err);

/* A running VM with copy-on-write views of a snapshot's memory and disk. */
vm *vm_restore(runtime *rt, const char *vm_id, const char *snapshot_id, const vm_shape *shape,
               pd_error *err);

/* VMs that were restored from it run on. A snapshot that is missing or half saved is no error. */
int runtime_remove_snapshot(runtime *rt, const char *snapshot_id, pd_error *err);

/* Halts and restarts the vCPUs. Both can be repeated. A stream from vm_connect outlasts them. */
int vm_stop(vm *machine, pd_error *err);
int vm_continue(vm *machine, pd_error *err);

/* A new byte stream to the guest's agent, which the caller closes. Close the last one first. While
 * the guest boots it may fail with PD_UNAVAILABLE: try again. */
int vm_connect(vm *machine, int *fd, pd_error *err);

/* These three are safe beside any call but the two that free `machine`. */
const char *vm_id(const vm *machine);
pid_t vm_pid(const vm *machine); /* as the helper sees it */
/* Readable once the VMM has ended. It belongs to `machine`. */
int vm_exit_fd(const vm *machine);

/* Appends the last few KiB that the guest's console and the VMM wrote. It is hostile text. */
void vm_console_tail(vm *machine, pd_buffer *out);

/* Ends the VMM, removes all that it had, and frees `machine` even if that fails. Accepts NULL. */
int vm_destroy(vm *machine, pd_error *err);
/* Frees `machine` and leaves the VM as it is, for runtime_adopt. Accepts NULL. */
void vm_release(vm *machine);
