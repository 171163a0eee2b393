#include "common/token/grant_cache.h"

#include <stdlib.h>

#include "common/base/lock.h"
#include "common/base/map.h"
#include "common/message/message.h"

/* Gives `to` the value of `from`, with its own text in `arena`. */
typedef void grant_copier(void *to, const void *from, pd_arena *arena);

/* Each kind has its own, so that no grant is recalled as another kind. */
struct shelf {
    size_t grant_size;
    grant_copier *copy;
    pd_map by_text; /* of struct entry */
};

struct entry {
    int64_t expire_ms;
    void *grant;
};

struct pd_grant_cache {
    const pd_token_key *key;
    size_t capacity;
    pd_monitor monitor;
    struct shelf egress, snapshots, volumes;
    pd_arena arena;
};

static pd_grant copy_sandbox(pd_grant grant, pd_arena *arena)
{
    grant.tenant_id = pd_arena_strdup(arena, grant.tenant_id);
    grant.sandbox_id = pd_arena_strdup(arena, grant.sandbox_id);
    grant.host_id = pd_arena_strdup(arena, grant.host_id);
    return grant;
}

static const char **copy_names(const char *const *names, pd_arena *arena)
{
    size_t count = 0;
    while (names[count])
        count++;
    const char **copy = pd_arena_array(arena, count + 1, sizeof *copy);
    for (size_t i = 0; i < count; i++)
        copy[i] = pd_arena_strdup(arena, names[i]);
    return copy;
}

static void copy_egress(void *to, const void *from, pd_arena *arena)
{
    pd_egress_grant grant = *(const pd_egress_grant *)from;
    grant.sandbox = copy_sandbox(grant.sandbox, arena);
    grant.secret_names = copy_names(grant.secret_names, arena);
    grant.owner = pd_arena_strdup(arena, grant.owner);
    grant.chain = pd_message_copy(arena, &grant.chain->base);
    grant.tokens = pd_arena_strdup(arena, grant.tokens);
    grant.budget = pd_arena_strdup(arena, grant.budget);
    *(pd_egress_grant *)to = grant;
}

static void copy_snapshot(void *to, const void *from, pd_arena *arena)
{
    pd_snapshot_grant grant = *(const pd_snapshot_grant *)from;
    grant.tenant_id = pd_arena_strdup(arena, grant.tenant_id);
    grant.snapshot_id = pd_arena_strdup(arena, grant.snapshot_id);
    grant.host_id = pd_arena_strdup(arena, grant.host_id);
    *(pd_snapshot_grant *)to = grant;
}

static void copy_volume(void *to, const void *from, pd_arena *arena)
{
    pd_volume_grant grant = *(const pd_volume_grant *)from;
    grant.sandbox = copy_sandbox(grant.sandbox, arena);
    grant.volume_id = pd_arena_strdup(arena, grant.volume_id);
    *(pd_volume_grant *)to = grant;
}

pd_grant_cache *pd_grant_cache_new(const pd_token_key *key, size_t capacity)
{
    pd_grant_cache *cache = pd_new(pd_grant_cache);
    *cache = (pd_grant_cache){key, capacity, .egress = {sizeof(pd_egress_grant), copy_egress},
                              .snapshots = {sizeof(pd_snapshot_grant), copy_snapshot},
                              .volumes = {sizeof(pd_volume_grant), copy_volume}};
    pd_monitor_init(&cache->monitor);
    return cache;
}

static void forget(pd_grant_cache *cache)
{
    pd_map_done(&cache->egress.by_text, NULL);
    pd_map_done(&cache->snapshots.by_text, NULL);
    pd_map_done(&cache->volumes.by_text, NULL);
    pd_arena_done(&cache->arena);
}

void pd_grant_cache_free(pd_grant_cache *cache)
{
    if (!cache)
        return;
    forget(cache);
    pd_monitor_done(&cache->monitor);
    free(cache);
}

static bool recall(pd_grant_cache *cache, const struct shelf *shelf, const char *text,
                   int64_t now_ms, void *grant, pd_arena *arena)
{
    PD_LOCK(&cache->monitor);
    const struct entry *kept = pd_map_get(&shelf->by_text, text);
    if (!kept || now_ms >= kept->expire_ms)
        return false;
    shelf->copy(grant, kept->grant, arena);
    return true;
}

static void remember(pd_grant_cache *cache, struct shelf *shelf, const char *text,
                     int64_t expire_ms, const void *grant)
{
    PD_LOCK(&cache->monitor);
    if (shelf->by_text.count == cache->capacity)
        forget(cache);
    struct entry *kept = pd_arena_new(&cache->arena, struct entry);
    *kept = (struct entry){expire_ms, pd_arena_alloc(&cache->arena, shelf->grant_size)};
    shelf->copy(kept->grant, grant, &cache->arena);
    pd_map_put(&shelf->by_text, text, kept);
}

int pd_grant_cache_egress(pd_grant_cache *cache, const char *text, int64_t now_ms,
                          pd_egress_grant *grant, pd_arena *arena, pd_error *err)
{
    if (recall(cache, &cache->egress, text, now_ms, grant, arena))
        return 0;
    if (pd_egress_grant_verify(cache->key, text, now_ms, 0, grant, arena, err) < 0)
        return -1;
    remember(cache, &cache->egress, text, grant->sandbox.expire_ms, grant);
    return 0;
}

int pd_grant_cache_snapshot(pd_grant_cache *cache, const char *text, int64_t now_ms,
                            pd_snapshot_grant *grant, pd_arena *arena, pd_error *err)
{
    if (recall(cache, &cache->snapshots, text, now_ms, grant, arena))
        return 0;
    if (pd_snapshot_grant_verify(cache->key, text, now_ms, grant, arena, err) < 0)
        return -1;
    remember(cache, &cache->snapshots, text, grant->expire_ms, grant);
    return 0;
}

int pd_grant_cache_volume(pd_grant_cache *cache, const char *text, int64_t now_ms,
                          pd_volume_grant *grant, pd_arena *arena, pd_error *err)
{
    if (recall(cache, &cache->volumes, text, now_ms, grant, arena))
        return 0;
    if (pd_volume_grant_verify(cache->key, text, now_ms, grant, arena, err) < 0)
        return -1;
    remember(cache, &cache->volumes, text, grant->sandbox.expire_ms, grant);
    return 0;
}
