/* A VM's network, in the namespace of the calling process. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/error.h"

/* Makes MACHINE_TAP, for `owner` to open, with its address and a limit for each direction, and
 * diverts what comes from it. It lasts as long as the namespace. A rate of 0 means no limit. */
int network_make(uid_t owner, uint64_t bytes_per_second, pd_error *err);

/* Opens MACHINE_TAP. */
int network_open_tap(int *fd, pd_error *err);

/* Tries network_make in a namespace that is then thrown away. */
int network_check(uint64_t bytes_per_second, pd_error *err);
