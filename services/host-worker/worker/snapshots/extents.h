/* Lists of pager_extent in a buffer, in order and without overlap. */
#pragma once

#include "services/host-worker/pager/client/remote.h"
#include "services/host-worker/runtime/memory.h"

static inline size_t extents_count(const pd_buffer *list)
{
    return list->length / sizeof(pager_extent);
}

static inline pager_extent *extents_of(const pd_buffer *list)
{
    return (pager_extent *)list->data;
}

/* Closes the smallest gaps until at most `max_count` extents are left. */
void extents_coarsen(pd_buffer *list, size_t max_count);
