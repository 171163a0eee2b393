#pragma once

#include "common/base/error.h"

/* At boot: points /etc/resolv.conf at the gateway. On a disk that has booted before, one that has
 * any contents is its user's, and stays. */
int resolver_set(pd_error *err);
