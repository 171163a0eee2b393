#pragma once

#include "common/base/error.h"

#define NETWORK_ADDRESS "169.254.0.2"
#define NETWORK_GATEWAY "169.254.0.1"

/* Brings up the loopback, and eth0 if there is one. Every guest has the same addresses. */
int network_start(pd_error *err);
