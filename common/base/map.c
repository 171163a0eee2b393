#include "common/base/map.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "common/base/memory.h"

struct map_entry {
    const char *key;
    void *value;
    char key_storage[];
};

static int compare(const void *a, const void *b)
{
    return strcmp(((const struct map_entry *)a)->key, ((const struct map_entry *)b)->key);
}

static struct map_entry *find(const pd_map *map, const char *key)
{
    struct map_entry **found = tfind(&(struct map_entry){.key = key}, &map->root, compare);
    return found ? *found : NULL;
}

void *pd_map_get(const pd_map *map, const char *key)
{
    struct map_entry *entry = find(map, key);
    return entry ? entry->value : NULL;
}

void *pd_map_put(pd_map *map, const char *key, void *value)
{
    struct map_entry *entry = find(map, key);
    if (!entry) {
        size_t size = strlen(key) + 1;
        entry = pd_alloc(sizeof *entry + size);
        entry->key = memcpy(entry->key_storage, key, size);
        pd_assert(tsearch(entry, &map->root, compare) != NULL);
        map->count++;
    }
    void *old = entry->value;
    entry->value = value;
    return old;
}

void *pd_map_remove(pd_map *map, const char *key)
{
    pd_autofree struct map_entry *entry = find(map, key);
    if (!entry)
        return NULL;
    tdelete(entry, &map->root, compare);
    map->count--;
    return entry->value;
}

static void collect(const void *node, VISIT visit, void *closure)
{
    void ***cursor = closure;
    if (visit == postorder || visit == leaf)
        *(*cursor)++ = (*(struct map_entry *const *)node)->value;
}

void **pd_map_values(const pd_map *map)
{
    void **values = pd_alloc_array(map->count + 1, sizeof(void *));
    void **cursor = values;
    twalk_r(map->root, collect, &cursor);
    return values;
}

void pd_map_done(pd_map *map, void (*free_value)(void *value))
{
    pd_autofree void **values = pd_map_values(map);
    size_t count = map->count;
    tdestroy(map->root, free);
    *map = (pd_map){0};
    for (size_t i = 0; free_value && i < count; i++)
        free_value(values[i]);
}
