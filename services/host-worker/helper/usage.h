/* What the kernel has counted for a VMM. The helper reads it, so that the worker needs to see no
 * process but its own. */
#pragma once

#include "services/host-worker/helper/jail.h"

/* `found` may be NULL. */
int usage_read(const jail *found, helper_usage *usage, pd_error *err);
