/* The threads that take requests from the kernel, and finish those of a pager that died. */
#pragma once

#include "services/host-worker/pager/mount/waiting.h"

/* The threads run for good, and end the process once the mount is gone. Every earlier pager must
 * have ended. */
int session_start(int fuse, mount_memory *memory, file_system *system, waiting *waiters,
                  pd_error *err);
