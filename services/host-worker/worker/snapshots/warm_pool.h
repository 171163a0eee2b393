/* VMs that are restored, warmed and stopped ahead of the creates that will use them. None has been
 * a sandbox's, and none goes back. A thread of the pool's own keeps it full. */
#pragma once

#include "services/host-worker/worker/snapshots/bases.h"

typedef struct warm_pool warm_pool;

typedef struct warm_pool_options {
    const runtime *rt;
    size_t size;
    const char *templates_dir;
    const char *template_name;
    vm_shape shape;
    pd_callback *on_change; /* from any thread */
    void *user;
} warm_pool_options;

warm_pool *warm_pool_new(bases *origins, const warm_pool_options *options);
/* Destroys its VMs. Not for the loop's thread. Interrupt the guests first, or it waits out a boot.
 */
void warm_pool_free(warm_pool *pool);

/* A running VM of that snapshot, or NULL. Not for the loop's thread. */
guest *warm_pool_take(warm_pool *pool, const base *origin);

size_t warm_pool_count(warm_pool *pool);
