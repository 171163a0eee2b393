#pragma once

#include <stdint.h>

#include "common/base/error.h"

/* Reads a time as microseconds since the epoch: "20 minutes ago", "1h30m ago", "an hour ago",
 * "now", RFC 3339, or local time as tables show it. That last form means the end of its second, so
 * that a snapshot's time, copied from a table, finds that snapshot. */
int parse_moment(const char *text, int64_t now_us, int64_t *unix_us, pd_error *err);

/* The same for an end of a range, which is never before the epoch. It may also be a length of time
 * before now, as "2h", or a date, which means its midnight in UTC. A local time means the start of
 * its second. */
int parse_bound(const char *text, int64_t now_us, int64_t *unix_us, pd_error *err);
