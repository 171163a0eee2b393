#include "services/egress-gateway/base/cache.h"

#include <stdlib.h>
#include <string.h>

struct cached {
    pd_list link;
    void *value;
    char key[];
};

void cache_init(cache *kept, size_t capacity, void (*free_value)(void *value))
{
    *kept = (cache){.capacity = capacity, .free_value = free_value};
    pd_list_init(&kept->by_use);
}

static void drop(cache *kept, struct cached *entry)
{
    pd_map_remove(&kept->entries, entry->key);
    pd_list_remove(&entry->link);
    kept->free_value(entry->value);
    free(entry);
}

void cache_clear(cache *kept)
{
    PD_LIST_EACH (node, &kept->by_use)
        drop(kept, PD_CONTAINER(node, struct cached, link));
}

void *cache_get(cache *kept, const char *key)
{
    struct cached *entry = pd_map_get(&kept->entries, key);
    if (!entry)
        return NULL;
    pd_list_remove(&entry->link);
    pd_list_append(&kept->by_use, &entry->link);
    return entry->value;
}

void cache_put(cache *kept, const char *key, void *value)
{
    struct cached *entry = pd_map_get(&kept->entries, key);
    if (entry)
        drop(kept, entry);
    else if (kept->entries.count >= kept->capacity)
        drop(kept, PD_CONTAINER(kept->by_use.next, struct cached, link));
    size_t size = strlen(key) + 1;
    entry = pd_alloc(sizeof *entry + size);
    entry->value = value;
    memcpy(entry->key, key, size);
    pd_list_append(&kept->by_use, &entry->link);
    pd_map_put(&kept->entries, key, entry);
}
