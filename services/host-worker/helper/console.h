/* A VM's console is a FIFO, from which the helper drops all but the end, without looking at it.
 * So it is bounded by the kernel even while no helper runs, and outlasts both helper and VMM. */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* A FIFO holds 64 KiB, so this also limits a console to about 220 KiB a second. */
#define CONSOLE_TRIM_INTERVAL_MS 250

/* Makes the FIFO in a VM's folder, for `reader` to read. */
int console_make(const char *folder, uid_t reader, pd_error *err);

/* `access` is O_RDWR, or O_WRONLY once it is open elsewhere. The descriptor never blocks. */
int console_open(const char *folder, int access, int *fd, pd_error *err);

void console_trim(int fd);
