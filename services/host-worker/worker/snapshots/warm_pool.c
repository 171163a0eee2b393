#include "services/host-worker/worker/snapshots/warm_pool.h"

#include <limits.h>
#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "services/host-worker/worker/guest/agent.h"
#include "services/host-worker/worker/shape.h"
#include "services/host-worker/worker/snapshots/pool_demand.h"

/* A refill waits this long, so that it does not compete with the new sandbox's first command. */
#define REFILL_DELAY_MS 200
/* How often a full pool looks for dead VMs and for a new version of its template. */
#define CHECK_INTERVAL_MS 2000
#define MIN_RETRY_DELAY_MS 500
#define MAX_RETRY_DELAY_MS 60000
/* The kind that the settings name. Only for that does the pool make a base. */
#define STANDING 0

struct kind {
    char template_name[NAME_MAX + 1];
    vm_shape shape;
    char origin[PD_ID_SIZE]; /* the base that its last create used */
};

struct warm_pool {
    bases *origins;
    warm_pool_options options;
    pthread_t keeper;
    /* The keeper's own. */
    int64_t review_ms;
    int64_t retry_ms[POOL_MAX_KINDS], retry_delay_ms[POOL_MAX_KINDS];

    pd_monitor monitor;
    pool_demand demand;
    struct kind kinds[POOL_MAX_KINDS];
    pd_list members; /* oldest first */
    int64_t due_ms;  /* when the keeper next looks */
    bool closing;
};

struct member {
    pd_list link;
    guest *guest;
    size_t kind;
    char origin[PD_ID_SIZE];
};

/* Under the lock, as are the next three. */
static guest *remove_member(warm_pool *pool, struct member *member)
{
    guest *removed = member->guest;
    pool->demand.kinds[member->kind].count--;
    pd_list_remove(&member->link);
    free(member);
    pool->options.on_change(pool->options.user);
    return removed;
}

static bool is_fit(const struct member *member, const base *origin)
{
    return origin && pd_text_equal(member->origin, base_id(origin)) &&
           !guest_failure(member->guest);
}

/* It takes an unused one if need be. POOL_MAX_KINDS if there is none. */
static size_t find_kind(warm_pool *pool, const char *template_name, const vm_shape *shape)
{
    size_t unused = POOL_MAX_KINDS;
    for (size_t i = 0; i < POOL_MAX_KINDS; i++) {
        if (pool->demand.kinds[i].memory_mib == 0)
            unused = PD_MIN(unused, i);
        else if (pd_text_equal(pool->kinds[i].template_name, template_name) &&
                 shape_equal(&pool->kinds[i].shape, shape))
            return i;
    }
    if (unused < POOL_MAX_KINDS) {
        struct kind *kind = &pool->kinds[unused];
        *kind = (struct kind){.shape = *shape};
        pd_text_copy(kind->template_name, sizeof kind->template_name, template_name);
        pool->demand.kinds[unused].memory_mib = shape->memory_mib;
    }
    return unused;
}

static bool is_short(const warm_pool *pool, size_t kind)
{
    return pool->demand.kinds[kind].count < pool->demand.kinds[kind].aim;
}

/* All are unfit for NULL. */
static guest *take_unfit(warm_pool *pool, size_t kind, const base *origin)
{
    PD_LOCK(&pool->monitor);
    PD_LIST_EACH (node, &pool->members) {
        struct member *member = PD_CONTAINER(node, struct member, link);
        if (member->kind == kind && !is_fit(member, origin))
            return remove_member(pool, member);
    }
    return NULL;
}

static void destroy_unfit(warm_pool *pool, size_t kind, const base *origin)
{
    for (guest *unfit; (unfit = take_unfit(pool, kind, origin));)
        guest_destroy(unfit);
}

static guest *take_surplus(warm_pool *pool)
{
    uint64_t room_mib = pool->options.leeway(pool->options.user).room_mib;
    PD_LOCK(&pool->monitor);
    if (pool_demand_allot(&pool->demand, room_mib))
        pool->options.on_change(pool->options.user);
    PD_LIST_EACH (node, &pool->members) {
        struct member *member = PD_CONTAINER(node, struct member, link);
        if (pool->demand.kinds[member->kind].count > pool->demand.kinds[member->kind].aim)
            return remove_member(pool, member);
    }
    return NULL;
}

void warm_pool_yield(warm_pool *pool)
{
    for (guest *surplus; (surplus = take_surplus(pool));)
        guest_destroy(surplus);
}

static int add_member(warm_pool *pool, size_t kind, const disk_template *source, base *origin,
                      pd_error *err)
{
    pd_auto(guest) guest *restored = base_restore(origin, err);
    if (!restored || agent_warm(restored, source->record, false, err) < 0 ||
        vm_stop(guest_vm(restored), err) < 0)
        return -1;
    /* Only now, so that nothing from before its sandbox waits in the sockets. */
    guest_open_egress(restored, pool->options.rt);
    struct member *member = pd_new(struct member);
    member->guest = pd_take(restored);
    member->kind = kind;
    pd_text_copy(member->origin, sizeof member->origin, base_id(origin));

    PD_LOCK(&pool->monitor);
    pd_list_append(&pool->members, &member->link);
    pool->demand.kinds[kind].count++;
    pool->due_ms = 0;
    pool->options.on_change(pool->options.user);
    return 0;
}

/* False for a kind that needs no care. */
static bool look_up(warm_pool *pool, size_t index, struct kind *kind)
{
    PD_LOCK(&pool->monitor);
    *kind = pool->kinds[index];
    return index == STANDING || pool->demand.kinds[index].aim > 0;
}

static void give_up(warm_pool *pool, size_t kind)
{
    PD_LOCK(&pool->monitor);
    pool->demand.kinds[kind].extra = 0;
}

static bool may_add(warm_pool *pool, size_t kind)
{
    bool is_busy = pool->options.leeway(pool->options.user).is_busy;
    PD_LOCK(&pool->monitor);
    if (is_busy && is_short(pool, kind))
        pool->due_ms = PD_MIN(pool->due_ms, pd_monotonic_ms() + REFILL_DELAY_MS);
    return !is_busy && is_short(pool, kind) && !pool->closing;
}

/* Drops what is unfit, and adds one VM if one is lacking. */
static int tend(warm_pool *pool, size_t index, pd_error *err)
{
    struct kind kind;
    if (!look_up(pool, index, &kind))
        return 0;
    autotemplate disk_template source;
    if (template_open(pool->options.templates_dir, kind.template_name, &source, err) < 0)
        return -1;
    pd_auto(base) base *origin =
        index == STANDING
            ? bases_acquire(pool->origins, &source, &kind.shape, base_kind_for(source.record), err)
            : bases_find(pool->origins, kind.origin);
    if (!origin && index == STANDING)
        return -1;
    destroy_unfit(pool, index, origin);
    if (!origin)
        give_up(pool, index);
    return origin && may_add(pool, index) ? add_member(pool, index, &source, origin, err) : 0;
}

static void tend_or_back_off(warm_pool *pool, size_t kind)
{
    int64_t *delay_ms = &pool->retry_delay_ms[kind];
    pd_error err;
    if (pd_monotonic_ms() < pool->retry_ms[kind])
        return;
    if (tend(pool, kind, &err) == 0) {
        *delay_ms = 0;
        return;
    }
    pd_log_warn("cannot fill the warm pool: %s", err.message);
    give_up(pool, kind);
    *delay_ms = PD_MIN(PD_MAX(2 * *delay_ms, MIN_RETRY_DELAY_MS), MAX_RETRY_DELAY_MS);
    pool->retry_ms[kind] = pd_monotonic_ms() + *delay_ms;
}

/* Returns false once the pool is closing. */
static bool rest(warm_pool *pool)
{
    PD_LOCK(&pool->monitor);
    while (!pool->closing && pd_monotonic_ms() < pool->due_ms)
        pd_monitor_wait_until(&pool->monitor, pool->due_ms);
    pool->due_ms = pd_monotonic_ms() + CHECK_INTERVAL_MS;
    if (pd_monotonic_ms() >= pool->review_ms) {
        pool_demand_review(&pool->demand);
        pool->review_ms = pd_monotonic_ms() + pool->options.cooldown_ms;
    }
    return !pool->closing;
}

static void *keep(void *user)
{
    warm_pool *pool = user;
    while (rest(pool)) {
        warm_pool_yield(pool);
        for (size_t kind = 0; kind < POOL_MAX_KINDS; kind++)
            tend_or_back_off(pool, kind);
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
    if (options->size == 0)
        return pool;
    pd_assert(find_kind(pool, options->template_name, &options->shape) == STANDING);
    pool->demand.kinds[STANDING].floor = options->size;
    pool->demand.max_extra = options->extra;
    pool_demand_allot(&pool->demand, options->leeway(options->user).room_mib);
    pd_assert(pthread_create(&pool->keeper, NULL, keep, pool) == 0);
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
    for (size_t kind = 0; kind < POOL_MAX_KINDS; kind++)
        destroy_unfit(pool, kind, NULL);
    pd_monitor_done(&pool->monitor);
    free(pool);
}

static guest *take_fit(warm_pool *pool, const base *origin, const char *template_name,
                       const vm_shape *shape)
{
    PD_LOCK(&pool->monitor);
    size_t kind = find_kind(pool, template_name, shape);
    if (kind == POOL_MAX_KINDS)
        return NULL;
    pd_text_copy(pool->kinds[kind].origin, PD_ID_SIZE, base_id(origin));
    guest *taken = NULL;
    PD_LIST_EACH (node, &pool->members) {
        struct member *member = PD_CONTAINER(node, struct member, link);
        if (!taken && is_fit(member, origin))
            taken = remove_member(pool, member);
    }
    pool_demand_note(&pool->demand, kind, taken != NULL);
    pool->due_ms = PD_MIN(pool->due_ms, pd_monotonic_ms() + REFILL_DELAY_MS);
    pd_monitor_notify(&pool->monitor);
    return taken;
}

guest *warm_pool_take(warm_pool *pool, const base *origin, const char *template_name,
                      const vm_shape *shape)
{
    if (pool->options.size == 0)
        return NULL;
    for (guest *taken; (taken = take_fit(pool, origin, template_name, shape));
         guest_destroy(taken)) {
        pd_error err;
        if (vm_continue(guest_vm(taken), &err) == 0)
            return taken;
        pd_log_warn("dropping a pooled VM: %s", err.message);
    }
    return NULL;
}

void warm_pool_describe(warm_pool *pool, Paddock__Internal__V1__Heartbeat *heartbeat,
                        pd_arena *arena)
{
    PD_LOCK(&pool->monitor);
    heartbeat->pools = pd_arena_array(arena, POOL_MAX_KINDS, sizeof *heartbeat->pools);
    for (size_t i = 0; i < POOL_MAX_KINDS; i++) {
        const pool_kind_demand *demand = &pool->demand.kinds[i];
        heartbeat->pool_size += (uint32_t)demand->aim;
        heartbeat->pooled_count += (uint32_t)demand->count;
        if (demand->count == 0)
            continue;
        Paddock__Internal__V1__Heartbeat__Pool *entry = heartbeat->pools[heartbeat->n_pools++] =
            pd_message_new(arena, &paddock__internal__v1__heartbeat__pool__descriptor);
        entry->template_ = pd_arena_strdup(arena, pool->kinds[i].template_name);
        entry->shape = shape_to_message(&pool->kinds[i].shape, arena);
        entry->count = (uint32_t)demand->count;
    }
}
