#pragma once

#include <stddef.h>
#include <stdint.h>

/* By nearest rank, so it is always one of the samples. There must be at least one. */
int64_t percentile(const int64_t *samples, size_t count, unsigned percent);
