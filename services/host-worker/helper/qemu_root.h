/* What QEMU's root holds besides the images: the program, its libraries and its firmware. */
#pragma once

#include "services/host-worker/helper/vmm_root.h"

#define QEMU_ROOT_PROGRAM "/qemu-system-x86_64"
#define QEMU_ROOT_LIBRARIES "/lib"
#define QEMU_ROOT_TRACKER "/tracker.so" /* from preload/tracker.c */
#define QEMU_ROOT_FIRMWARE "/firmware"

/* A launcher's `list_files` and `fill_root`. */
int qemu_list_files(const launch_host *host, pd_root_files *files, pd_error *err);
int qemu_fill_root(const launch_host *host, pd_error *err);

/* The host's path of the firmware that came with `program`, or NULL. The caller frees it. */
char *qemu_find_firmware(const char *program, pd_error *err);
