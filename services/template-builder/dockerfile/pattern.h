/* The patterns of ${NAME#pattern} and its kin: `*`, `?`, and a backslash before a literal. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "common/base/buffer.h"

/* Each appends its result to `out`, and takes its work from `budget`. Once that is below 0, it
 * stops, and the result is not to be used. */

void pattern_trim_start(const char *pattern, const char *text, bool longest, pd_buffer *out,
                        int64_t *budget);
void pattern_trim_end(const char *pattern, const char *text, bool longest, pd_buffer *out,
                      int64_t *budget);
void pattern_replace(const char *pattern, const char *text, const char *replacement, bool all,
                     pd_buffer *out, int64_t *budget);
