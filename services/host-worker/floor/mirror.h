#pragma once

#include <sys/types.h>

#include "common/base/error.h"

/* Gives `target` the size of `source`, and its contents in at least [start, end). It writes only
 * the parts that differ, so zeros stay holes, and undoing a few writes is quick. */
int mirror_range(int source, int target, off_t start, off_t end, pd_error *err);
