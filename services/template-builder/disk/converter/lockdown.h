#pragma once

#include "common/base/error.h"

/* Leaves the process its memory and the descriptors that it has or is sent, and little else. The
 * kernel kills it once the pipe `lifeline` has no writer. */
int converter_lockdown(int lifeline, pd_error *err);
