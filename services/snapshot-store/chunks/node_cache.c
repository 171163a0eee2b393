#include "services/snapshot-store/chunks/node_cache.h"

#include <stdlib.h>

#include "common/base/lock.h"

enum { WAYS = 8 };

/* A name can only be in the one set that its hash picks. */
struct set {
    struct name names[WAYS];
    uint64_t last_uses[WAYS];
    struct node nodes[WAYS];
};

struct node_cache {
    pd_monitor monitor;
    uint64_t uses;
    size_t set_count;
    struct set *sets;
};

struct node_cache *node_cache_new(size_t bytes)
{
    struct node_cache *cache = pd_new(struct node_cache);
    pd_monitor_init(&cache->monitor);
    cache->set_count = PD_MAX(bytes / sizeof(struct set), 1);
    cache->sets = pd_alloc_array(cache->set_count, sizeof(struct set));
    return cache;
}

void node_cache_free(struct node_cache *cache)
{
    pd_monitor_done(&cache->monitor);
    free(cache->sets);
    free(cache);
}

/* The way that holds the name, or else the one that has gone unused for longest. */
static size_t way_of(const struct set *set, const struct name *name)
{
    size_t oldest = 0;
    for (size_t way = 0; way < WAYS; way++) {
        if (name_equal(&set->names[way], name))
            return way;
        if (set->last_uses[way] < set->last_uses[oldest])
            oldest = way;
    }
    return oldest;
}

bool node_cache_get(struct node_cache *cache, const struct name *name, struct node *node)
{
    PD_LOCK(&cache->monitor);
    struct set *set = &cache->sets[name_hash(name) % cache->set_count];
    size_t way = way_of(set, name);
    if (!name_equal(&set->names[way], name))
        return false;
    set->last_uses[way] = ++cache->uses;
    *node = set->nodes[way];
    return true;
}

void node_cache_put(struct node_cache *cache, const struct name *name, const struct node *node)
{
    PD_LOCK(&cache->monitor);
    struct set *set = &cache->sets[name_hash(name) % cache->set_count];
    size_t way = way_of(set, name);
    set->names[way] = *name;
    set->last_uses[way] = ++cache->uses;
    set->nodes[way] = *node;
}
