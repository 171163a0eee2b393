#pragma once

#include <string.h>

#include "common/base/arena.h"

/* A copy of an array of `*count` pointers, with `item` added. */
static inline void *appended(const void *items, size_t *count, void *item, pd_arena *arena)
{
    void **grown = pd_arena_array(arena, *count + 1, sizeof item);
    if (*count)
        memcpy(grown, items, *count * sizeof item);
    grown[(*count)++] = item;
    return grown;
}

/* Adds to a repeated field of texts or messages. It copies the array each time, so a shallow copy
 * of the message stays as it was; callers bound the count. */
#define APPEND(message, field, item, arena)                                                        \
    ((message)->field = appended((message)->field, &(message)->n_##field, item, arena))
