/* Where a proxy runs: with the host's network, and with nothing else of the host's. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

typedef struct cell_plan {
    const char *program;
    const char *mount_point; /* any folder that the program is not in; it does not change */
    uint64_t memory_bytes;
} cell_plan;

/* A read-only root that holds the program and its libraries. */
int cell_make_root(const cell_plan *plan, int *root_fd, pd_error *err);

/* Returns the pid, or -1. A failure after the fork is written to `output_fd`. */
pid_t cell_start(const cell_plan *plan, int root_fd, uid_t uid, int link_fd, int output_fd,
                 int *pidfd, pd_error *err);
