#pragma once

#include "common/base/error.h"

/* Brings up the loopback, and eth0 if there is one. Every guest has the same addresses. */
int network_start(pd_error *err);
