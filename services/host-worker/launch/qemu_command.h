/* QEMU's command line. */
#pragma once

#include <stdbool.h>

#include "common/base/arena.h"
#include "services/host-worker/launch/cpu.h"
#include "services/host-worker/launch/machine.h"

/* The listening sockets in a VM's folder. */
#define QEMU_MONITOR_SOCKET "monitor.sock"
#define QEMU_CHANNEL_SOCKET "channel.sock"

/* Where a jailed QEMU keeps a userfaultfd for its memory, if it could make one. */
#define QEMU_TRACKER_FD 3

/* Paths are as QEMU sees them. Descriptors must be above 2, and stay open across exec. */
typedef struct qemu_setup {
    bool kvm;
    cpu_baseline cpu;          /* on KVM; a restore needs that of the boot */
    uint32_t machine_revision; /* likewise */
    bool restoring;            /* QEMU then waits for the devices' state on its monitor */
    vm_shape shape;
    disk_rate disk_rate;
    const char *firmware;
    const char *images_dir;
    const char *memory; /* it is mapped privately */
    int disk_fd;
    int modules_fd; /* open for reading only */
    int console_fd; /* open for writing only */
    int tap_fd;
    int monitor_fd;
    int channel_fd;
} qemu_setup;

/* The arguments, from the program's name to a NULL. */
char **qemu_command(const qemu_setup *setup, pd_arena *arena);
