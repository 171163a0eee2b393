#pragma once

#include "common/base/error.h"

/* Gives `target` the size and contents of `source`, writing only the parts that differ. So zeros
 * stay holes, and undoing a few writes is quick. */
int mirror_file(int source, int target, pd_error *err);
