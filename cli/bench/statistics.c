#include "cli/bench/statistics.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"

static int compare(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left;
    int64_t b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int64_t percentile(const int64_t *samples, size_t count, unsigned percent)
{
    pd_autofree int64_t *sorted = pd_alloc_array(count, sizeof *sorted);
    memcpy(sorted, samples, count * sizeof *sorted);
    qsort(sorted, count, sizeof *sorted, compare);
    size_t rank = (count * percent + 99) / 100;
    return sorted[rank ? rank - 1 : 0];
}
