#include "services/host-worker/worker/snapshots/warm_pool.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "services/host-worker/worker/guest/agent.h"

/* A refill waits this long, so that it does not compete with the new sandbox's first command. */
#define REFILL_DELAY_MS 200
/* How often a full pool looks for dead VMs and for a new version of its template. */
#define CHECK_INTERVAL_MS 2000
#define MAX_RETRY_DELAY_MS 60000

struct warm_pool {
    bases *origins;
    warm_pool_options options;
    pthread_t keeper;
    pd_monitor monitor;
    pd_list members; /* oldest first */
    size_t count;
    int64_t due_ms; /* when the keeper next looks */
    bool closing;
};

struct member {
    pd_list link;
    guest *guest;
    char origin[PD_ID_SIZE];
};

/* Takes out a VM that is fit to serve `origin`, or one that is unfit. All are unfit for NULL. */
static guest *take_member(warm_pool *pool, const base *origin, bool fit)
{
    PD_LOCK(&pool->monitor);
    PD_LIST_EACH (node, &pool->members) {
        struct member *member = PD_CONTAINER(node, struct member, link);
        guest *found = member->guest;
        if (fit !=
            (origin && pd_text_equal(member->origin, base_id(origin)) && !guest_failure(found)))
            continue;
        pd_list_remove(node);
        free(member);
        if (pool->count-- == pool->options.size)
            pool->due_ms = pd_monotonic_ms() + REFILL_DELAY_MS;
        pd_monitor_notify(&pool->monitor);
        pool->options.on_change(pool->options.user);
        return found;
    }
    return NULL;
}

static void destroy_unfit(warm_pool *pool, const base *origin)
{
    for (guest *unfit; (unfit = take_member(pool, origin, false));)
        guest_destroy(unfit);
}

static int add_member(warm_pool *pool, const disk_template *source, base *origin, pd_error *err)
{
    pd_auto(guest) guest *restored = base_restore(origin, err);
    if (!restored || agent_warm(restored, source->record, false, err) < 0 ||
        vm_stop(guest_vm(restored), err) < 0)
        return -1;
    /* Only now, so that nothing from before its sandbox waits in the sockets. */
    guest_open_egress(restored, pool->options.rt);
    struct member *member = pd_new(struct member);
    member->guest = pd_take(restored);
    pd_text_copy(member->origin, sizeof member->origin, base_id(origin));

    PD_LOCK(&pool->monitor);
    pd_list_append(&pool->members, &member->link);
    pool->count++;
    pool->options.on_change(pool->options.user);
    return 0;
}

/* Drops what is unfit, and adds one VM if there is room. */
static int tend(warm_pool *pool, pd_error *err)
{
    autotemplate disk_template source;
    if (template_open(pool->options.templates_dir, pool->options.template_name, &source, err) < 0)
        return -1;
    pd_auto(base) base *origin = bases_acquire(pool->origins, &source, &pool->options.shape,
                                               base_kind_for(source.record), err);
    if (!origin)
        return -1;
    destroy_unfit(pool, origin);
    return warm_pool_count(pool) < pool->options.size ? add_member(pool, &source, origin, err) : 0;
}

/* Returns false once the pool is closing. */
static bool rest(warm_pool *pool, int64_t retry_delay_ms)
{
    PD_LOCK(&pool->monitor);
    int64_t usual_delay_ms = pool->count < pool->options.size ? 0 : CHECK_INTERVAL_MS;
    pool->due_ms = pd_monotonic_ms() + (retry_delay_ms ? retry_delay_ms : usual_delay_ms);
    while (!pool->closing && pd_monotonic_ms() < pool->due_ms)
        pd_monitor_wait_until(&pool->monitor, pool->due_ms);
    return !pool->closing;
}

static void *keep_full(void *user)
{
    warm_pool *pool = user;
    for (int64_t retry_delay_ms = 0; rest(pool, retry_delay_ms);) {
        pd_error err;
        if (tend(pool, &err) == 0) {
            retry_delay_ms = 0;
            continue;
        }
        pd_log_warn("cannot fill the warm pool: %s", err.message);
        retry_delay_ms = PD_MIN(PD_MAX(2 * retry_delay_ms, 500), MAX_RETRY_DELAY_MS);
    }
    return NULL;
}

warm_pool *warm_pool_new(bases *origins, const warm_pool_options *options)
{
    warm_pool *pool = pd_new(warm_pool);
    pool->origins = origins;
    pool->options = *options;
    pd_monitor_init(&pool->monitor);
    pd_list_init(&pool->members);
    if (options->size > 0)
        pd_assert(pthread_create(&pool->keeper, NULL, keep_full, pool) == 0);
    return pool;
}

void warm_pool_free(warm_pool *pool)
{
    if (!pool)
        return;
    {
        PD_LOCK(&pool->monitor);
        pool->closing = true;
        pd_monitor_notify(&pool->monitor);
    }
    if (pool->options.size > 0)
        pthread_join(pool->keeper, NULL);
    destroy_unfit(pool, NULL);
    pd_monitor_done(&pool->monitor);
    free(pool);
}

guest *warm_pool_take(warm_pool *pool, const base *origin)
{
    for (guest *taken; (taken = take_member(pool, origin, true)); guest_destroy(taken)) {
        pd_error err;
        if (vm_continue(guest_vm(taken), &err) == 0)
            return taken;
        pd_log_warn("dropping a pooled VM: %s", err.message);
    }
    return NULL;
}

size_t warm_pool_count(warm_pool *pool)
{
    PD_LOCK(&pool->monitor);
    return pool->count;
}
