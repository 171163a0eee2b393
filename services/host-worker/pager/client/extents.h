/* Lists of pager_extent in a buffer, in order and without overlap. */
#pragma once

#include "services/host-worker/pager/client/remote.h"

static inline size_t extents_count(const pd_buffer *list)
{
    return list->length / sizeof(pager_extent);
}

static inline pager_extent *extents_of(const pd_buffer *list)
{
    return (pager_extent *)list->data;
}

uint64_t extents_total(const pd_buffer *list);
/* After the last, which it extends if the two touch. */
void extents_add(pd_buffer *list, uint64_t offset, uint64_t length);

/* Closes the smallest gaps until at most `max_count` extents are left. */
void extents_coarsen(pd_buffer *list, size_t max_count);
