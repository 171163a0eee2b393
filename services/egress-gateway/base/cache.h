/* A map of bounded size, from which the entry that was used longest ago makes room. */
#pragma once

#include "common/base/list.h"
#include "common/base/map.h"

typedef struct cache {
    pd_map entries;
    pd_list by_use;
    size_t capacity;
    void (*free_value)(void *value);
} cache;

void cache_init(cache *kept, size_t capacity, void (*free_value)(void *value));
/* Empties it, and leaves it ready for more. */
void cache_clear(cache *kept);

/* The value lasts until the next cache_put or cache_clear. NULL if there is none. */
void *cache_get(cache *kept, const char *key);
/* Takes `value`, and frees any that the key had. */
void cache_put(cache *kept, const char *key, void *value);
