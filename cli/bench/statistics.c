#include "cli/bench/statistics.h"

#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int64_t percentile(int64_t *samples, size_t count, unsigned percent)
{
    qsort(samples, count, sizeof *samples, compare);
    size_t rank = (count * percent + 99) / 100;
    return samples[rank ? rank - 1 : 0];
}
