#pragma once

#include "services/scheduler/scheduler.h"

/* The time that snapshots, their schedule and their expiry go by: the real one, plus the duration
 * in clock.offset_file if there is such a file. */
int64_t history_now(const struct scheduler *scheduler);
