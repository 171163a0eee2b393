/* VMs that are restored, warmed and stopped ahead of the creates that will use them. None has been
 * a sandbox's, and none goes back. A thread of the pool's own fills it as far as
 * creates need and sandboxes leave room. */
#pragma once

#include "services/host-worker/worker/snapshots/bases.h"

typedef struct warm_pool warm_pool;

/* What the host's sandboxes leave to the pool. */
typedef struct warm_pool_leeway {
    uint64_t room_mib;
    bool is_busy; /* starts need the processors */
} warm_pool_leeway;

typedef struct warm_pool_options {
    const runtime *rt;
    size_t size; /* of the template and shape below; 0 for no pool at all */
    size_t extra;
    int64_t cooldown_ms;
    const char *templates_dir;
    const char *template_name;
    vm_shape shape;
    /* Both from any thread. */
    warm_pool_leeway (*leeway)(void *user);
    pd_callback *on_change;
    void *user;
} warm_pool_options;

warm_pool *warm_pool_new(bases *origins, const warm_pool_options *options);
/* Destroys its VMs. Not for the loop's thread. Interrupt the guests first, or it waits out a boot.
 */
void warm_pool_free(warm_pool *pool);

/* A running VM of `origin`, which is that template in that shape, or NULL. Either way it counts as
 * demand. This and the next are not for the loop's thread. */
guest *warm_pool_take(warm_pool *pool, const base *origin, const char *template_name,
                      const vm_shape *shape);

/* Destroys the VMs whose memory sandboxes have claimed. */
void warm_pool_yield(warm_pool *pool);

void warm_pool_describe(warm_pool *pool, Paddock__Internal__V1__Heartbeat *heartbeat,
                        pd_arena *arena);
