#pragma once

#include "common/base/error.h"

/* Takes the lock that lets one process manage `host_dir`, for as long as `*fd` is open. With
 * `evict`, a helper that has it is ended first. */
int lock_take(const char *host_dir, bool evict, int *fd, pd_error *err);
