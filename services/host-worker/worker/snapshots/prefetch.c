#include "services/host-worker/worker/snapshots/prefetch.h"

#include <stdlib.h>

static int compare_offsets(const void *a, const void *b)
{
    uint64_t x = ((const pager_extent *)a)->offset;
    uint64_t y = ((const pager_extent *)b)->offset;
    return (x > y) - (x < y);
}

void prefetch_surround(pd_buffer *list, uint64_t memory_size)
{
    pager_extent *extents = extents_of(list);
    if (list->length > 0)
        qsort(extents, extents_count(list), sizeof *extents, compare_offsets);
    size_t count = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i < extents_count(list); i++) {
        pager_extent wanted = extents[i];
        uint64_t start = PD_MAX(wanted.offset - PD_MIN(wanted.offset, PREFETCH_BEHIND), covered);
        uint64_t end = PD_MIN(wanted.offset + wanted.length + PREFETCH_AHEAD, memory_size);
        if (start >= end)
            continue;
        if (count > 0 && start == covered)
            extents[count - 1].length += end - start;
        else
            extents[count++] = (pager_extent){start, end - start};
        covered = end;
    }
    pd_buffer_truncate(list, count * sizeof *extents);
}

static uint64_t cost_of(const pd_buffer *list, uint64_t memory_size)
{
    pd_autobuffer pd_buffer copy = {0};
    pd_buffer_append(&copy, list->data, list->length);
    prefetch_surround(&copy, memory_size);
    return extents_total(&copy);
}

static void drop_runs_up_to(pd_buffer *list, uint64_t length)
{
    pager_extent *extents = extents_of(list);
    size_t count = 0;
    for (size_t i = 0; i < extents_count(list); i++)
        if (extents[i].length > length)
            extents[count++] = extents[i];
    pd_buffer_truncate(list, count * sizeof *extents);
}

void prefetch_choose_recent(pd_buffer *changed, uint64_t memory_size)
{
    for (uint64_t length = 4096; cost_of(changed, memory_size) > PREFETCH_MAX_RECENT; length *= 2)
        drop_runs_up_to(changed, length);
}
