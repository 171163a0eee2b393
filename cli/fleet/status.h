#pragma once

#include "cli/fleet/fleet.h"

/* What `up` says at its end. As JSON it is the same as `status`. */
void print_started(const fleet *f, bool json);
