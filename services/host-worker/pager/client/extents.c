#include "services/host-worker/pager/client/extents.h"

uint64_t extents_total(const pd_buffer *list)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < extents_count(list); i++)
        bytes += extents_of(list)[i].length;
    return bytes;
}

void extents_add(pd_buffer *list, uint64_t offset, uint64_t length)
{
    pager_extent *last = list->length ? &extents_of(list)[extents_count(list) - 1] : NULL;
    if (last && last->offset + last->length == offset)
        last->length += length;
    else
        pd_buffer_append(list, &(pager_extent){offset, length}, sizeof(pager_extent));
}

static void close_gaps(pd_buffer *list, uint64_t gap)
{
    pager_extent *extents = extents_of(list);
    size_t last = 0;
    for (size_t i = 1; i < extents_count(list); i++) {
        if (extents[i].offset - (extents[last].offset + extents[last].length) <= gap)
            extents[last].length = extents[i].offset + extents[i].length - extents[last].offset;
        else
            extents[++last] = extents[i];
    }
    pd_buffer_truncate(list, (last + 1) * sizeof *extents);
}

void extents_coarsen(pd_buffer *list, size_t max_count)
{
    for (uint64_t gap = 4096; extents_count(list) > max_count; gap *= 2)
        close_gaps(list, gap);
}
