/* The yardstick: transactions of one insert each, in the scheduler's database. */
#pragma once

#include "cli/bench/scale/plane.h"

int pgbench_rate(plane *p, unsigned clients, unsigned seconds, int64_t *per_second, pd_error *err);
