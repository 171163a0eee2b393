#pragma once

#include <stdint.h>
#include <time.h>

/* Since an arbitrary start; never goes back. For deadlines and measuring. */
int64_t pd_monotonic_us(void);
int64_t pd_monotonic_ms(void);

/* Since the Unix epoch. */
int64_t pd_wall_us(void);
int64_t pd_wall_ms(void);

struct timespec pd_timespec_from_ms(int64_t milliseconds);

void pd_sleep_ms(int64_t milliseconds);
