/* Recently used nodes, in a fixed amount of memory. A name always means the same node, so nothing
 * here is ever stale. Pages are not cached: hosts keep those. */
#pragma once

#include "services/snapshot-store/format/name.h"

struct node_cache *node_cache_new(size_t bytes);
void node_cache_free(struct node_cache *cache);

bool node_cache_get(struct node_cache *cache, const struct name *name, struct node *node);
void node_cache_put(struct node_cache *cache, const struct name *name, const struct node *node);
