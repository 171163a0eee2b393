#pragma once

#include "common/base/error.h"

/* Aborts every TCP connection between the guest and the outside, so that its owner gets
 * ECONNABORTED. After a restore nobody is at the other end, and a reader would wait for ever. */
int connections_reset(pd_error *err);
