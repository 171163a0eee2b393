/* What QEMU's root holds besides the images: the program, its libraries and its firmware. */
#pragma once

#include "services/host-worker/helper/vmm_root.h"

#define QEMU_ROOT_PROGRAM "/qemu-system-x86_64"
#define QEMU_ROOT_LIBRARIES "/lib"
#define QEMU_ROOT_TRACKER "/tracker.so" /* from preload/tracker.c */
#define QEMU_ROOT_FIRMWARE "/firmware"

/* As vmm_root_make. */
int qemu_root_make(const launch_host *host, int *namespace_fd, pd_error *err);

/* The host's path of the firmware that came with `program`, or NULL. The caller frees it. */
char *qemu_find_firmware(const char *program, pd_error *err);
