/* A map from text to pointers. It is a balanced tree, so keys from outside cannot make it slow. */
#pragma once

#include <stddef.h>

/* A zeroed map is empty and ready. It copies keys, and never frees values by itself. */
typedef struct pd_map {
    void *root;
    size_t count;
} pd_map;

void *pd_map_get(const pd_map *map, const char *key);

/* Both return the value that was there, or NULL. */
void *pd_map_put(pd_map *map, const char *key, void *value);
void *pd_map_remove(pd_map *map, const char *key);

/* The `count` values in key order, with NULL after them. The caller frees the array. */
void **pd_map_values(const pd_map *map);

/* Empties the map, calling `free_value` on each value unless it is NULL. */
void pd_map_done(pd_map *map, void (*free_value)(void *value));
