/* The guest's file systems, in the order of these calls. */
#pragma once

#include "common/base/error.h"

/* The agent's own place in memory. The rest of /run is on the disk, as images expect. */
#define RUN_DIR "/run/paddock"

/* Mounts /dev, and makes sure that the standard descriptors are open. */
int mount_devices(pd_error *err);

/* Mounts the first disk, grows its file system to fill it, and makes it the root. */
int mount_root(pd_error *err);

/* Mounts all the rest, and the kernel's modules from the second disk. */
int mount_system(pd_error *err);

/* Mounts /sys/fs/cgroup anew, as the calling process's cgroup namespace has it. */
int mount_cgroups_again(pd_error *err);
