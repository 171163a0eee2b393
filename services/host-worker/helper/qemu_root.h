/* The read-only root that every QEMU of a host sees: the program, its libraries, its firmware and
 * the guests' images. It is mounted in a namespace of its own, and never in the host's. */
#pragma once

#include "services/host-worker/helper/launcher.h"

#define QEMU_ROOT_PROGRAM "/qemu-system-x86_64"
#define QEMU_ROOT_LIBRARIES "/lib"
#define QEMU_ROOT_FIRMWARE "/firmware"
#define QEMU_ROOT_IMAGES "/images"

/* `*namespace_fd` is all that keeps the namespace. The process must have one thread. */
int qemu_root_make(const launch_host *host, int *namespace_fd, pd_error *err);

/* The host's path of the firmware that came with `program`, or NULL. The caller frees it. */
char *qemu_find_firmware(const char *program, pd_error *err);
