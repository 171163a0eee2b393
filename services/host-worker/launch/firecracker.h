/* The inside of Firecracker's jail, which helper/jailer.c fills and runtime/firecracker uses.
 * Firecracker's working directory is the jail's root. */
#pragma once

#include "services/host-worker/launch/layout.h"
#include "services/host-worker/launch/machine.h"

#define JAIL_KERNEL VMM_ROOT_IMAGES "/" MACHINE_KERNEL
#define JAIL_INITRAMFS VMM_ROOT_IMAGES "/" MACHINE_INITRAMFS

/* Files of the pager, as in launch_plan. */
#define JAIL_DISK "disk"
#define JAIL_MODULES "modules"
#define JAIL_MEMORY "memory"
#define JAIL_ORIGIN "origin"
#define JAIL_LOADED_STATE "state"

/* What Firecracker makes for the worker, which finds it at the same paths in the VM's folder. */
#define JAIL_API_SOCKET VM_VMM_DIR "/api"
#define JAIL_VSOCK_SOCKET VM_VMM_DIR "/vsock"
#define JAIL_SAVED_STATE VM_VMM_DIR "/state"
