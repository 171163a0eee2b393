/* The virtual machine that every VMM presents. Snapshots depend on all of it. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

/* Part of the fingerprint. Raise it with any change to the devices or to the kernel's arguments,
 * and have the launchers still make every earlier one, so that its snapshots load. */
#define MACHINE_REVISION 3

/* Files of the images folder. */
#define MACHINE_KERNEL "vmlinux"
#define MACHINE_KERNEL_RELEASE "kernel-release"
#define MACHINE_INITRAMFS "initramfs.cpio"
#define MACHINE_MODULES "modules.erofs"

/* Each driver adds paddock.channel=, and what its own VMM needs. The second line leaves out work
 * that serves nothing in a sandbox: security modules without a policy, and watchers of its load. */
#define MACHINE_KERNEL_ARGUMENTS                                                                   \
    "console=ttyS0 quiet reboot=t panic=-1 cryptomgr.notests"                                      \
    " lsm=lockdown,landlock,yama psi=0 nowatchdog noautogroup"

/* Clones keep their addresses, so every VM has the same ones, in a network of its own. */
#define MACHINE_TAP "tap0"
#define MACHINE_TAP_ADDRESS "169.254.0.1"
#define MACHINE_GUEST_ADDRESS "169.254.0.2"
#define MACHINE_TAP_PREFIX 30
#define MACHINE_TAP_MAC "02:70:64:00:00:01"
#define MACHINE_GUEST_MAC "02:70:64:00:00:02"

#define MACHINE_MAX_VCPUS 32
#define MACHINE_MIN_MEMORY_MIB 64
#define MACHINE_MAX_MEMORY_MIB (512 * 1024)

typedef struct vm_shape {
    uint32_t vcpus;
    uint32_t memory_mib;
    uint32_t disk_mib;
} vm_shape;

int vm_shape_check(const vm_shape *shape, pd_error *err);

/* For the root disk, reads and writes together, per second. 0 means no limit. */
typedef struct disk_rate {
    uint64_t bytes;
    uint64_t operations;
} disk_rate;
