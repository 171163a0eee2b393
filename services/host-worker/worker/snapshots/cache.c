#include "services/host-worker/worker/snapshots/cache.h"

#include <stdlib.h>

#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/host-worker/pager/client/remote.h"
#include "services/host-worker/worker/snapshots/fetcher.h"

/* Each keeps a layer of the pager from being merged, whatever its size. */
#define MAX_UNUSED 128

struct cache {
    store *remote;
    runtime *rt;
    fetcher *fetcher;
    uint64_t limit_bytes;
    pd_monitor monitor;
    pd_map by_id;
    pd_list unused; /* least recently used first */
    size_t unused_count;
    size_t holds;
    uint64_t unused_bytes;
};

struct cached {
    pd_list link;
    cache *cache;
    char id[PD_ID_SIZE];
    unsigned holders;
    bool busy; /* one thread is describing, attaching or removing it */
    bool attached;
    bool started_from;
    bool evicted;
    uint64_t bytes; /* while it is unused */
    snapshot_description *description;
    pd_error damage;
    pd_arena arena;
};

static void entry_free(void *user)
{
    cached *entry = user;
    pd_arena_done(&entry->arena);
    free(entry);
}

static void note_damage(void *user, const char *snapshot_id, const pd_error *cause)
{
    cache *self = user;
    PD_LOCK(&self->monitor);
    cached *entry = pd_map_get(&self->by_id, snapshot_id);
    if (entry)
        entry->damage = *cause;
}

cache *cache_new(pd_loop *loop, store *remote, runtime *rt, uint64_t limit_bytes)
{
    cache *self = pd_new(cache);
    *self = (cache){remote, rt, .limit_bytes = limit_bytes};
    pd_monitor_init(&self->monitor);
    pd_list_init(&self->unused);
    self->fetcher = fetcher_start(loop, remote, rt, note_damage, self);
    return self;
}

void cache_free(cache *self)
{
    if (!self)
        return;
    fetcher_free(self->fetcher);
    pd_map_done(&self->by_id, entry_free);
    pd_monitor_done(&self->monitor);
    free(self);
}

/* Under the lock, as is the next. */
static void mark_used(cached *entry)
{
    if (pd_list_empty(&entry->link))
        return;
    pd_list_remove(&entry->link);
    entry->cache->unused_count--;
    entry->cache->unused_bytes -= entry->bytes;
}

static cached *hold(cache *self, const char *id)
{
    cached *entry;
    while ((entry = pd_map_get(&self->by_id, id)) && entry->busy)
        pd_monitor_wait(&self->monitor);
    if (!entry) {
        entry = pd_new(cached);
        entry->cache = self;
        pd_list_init(&entry->link);
        pd_text_copy(entry->id, sizeof entry->id, id);
        pd_map_put(&self->by_id, id, entry);
    }
    mark_used(entry);
    entry->holders++;
    if (self->holds++ == 0)
        fetcher_set_needed(self->fetcher, true);
    return entry;
}

cached *cache_add(cache *self, const char *snapshot_id)
{
    PD_LOCK(&self->monitor);
    cached *entry = hold(self, snapshot_id);
    entry->attached = true;
    return entry;
}

static void remove_images(cache *self, const char *id)
{
    pd_error err;
    if (runtime_remove_snapshot(self->rt, id, &err) < 0)
        pd_log_error("cannot remove this host's copy of the snapshot %s: %s", id, err.message);
}

/* Makes one unused copy busy, if it is evicted or one too many. */
static cached *take_surplus(cache *self)
{
    PD_LOCK(&self->monitor);
    bool over = self->unused_count > MAX_UNUSED || self->unused_bytes > self->limit_bytes;
    cached *surplus = NULL;
    PD_LIST_EACH (node, &self->unused) {
        cached *entry = PD_CONTAINER(node, cached, link);
        if (entry->evicted || (over && !surplus))
            surplus = entry;
    }
    if (surplus) {
        mark_used(surplus);
        surplus->busy = true;
    }
    return surplus;
}

static void trim(cache *self)
{
    for (cached *entry; (entry = take_surplus(self));) {
        remove_images(self, entry->id);
        PD_LOCK(&self->monitor);
        entry_free(pd_map_remove(&self->by_id, entry->id));
        pd_monitor_notify(&self->monitor);
    }
}

/* Layers that it shares count in full, so the limit errs on the safe side. */
static uint64_t measure(const cached *entry)
{
    uint64_t bytes = 0;
    for (file_part part = 0; part < PART_COUNT; part++) {
        pager_usage usage;
        if (pager_read_usage(runtime_pager(entry->cache->rt), snapshot_file(entry->id, part).text,
                             &usage, NULL) == 0)
            bytes += usage.held_bytes;
    }
    return bytes;
}

static void let_go(cached *entry, bool discard)
{
    if (!entry)
        return;
    cache *self = entry->cache;
    uint64_t bytes = measure(entry);
    {
        PD_LOCK(&self->monitor);
        if (--self->holds == 0)
            fetcher_set_needed(self->fetcher, false);
        if (--entry->holders > 0)
            return;
        entry->evicted |= !entry->attached || (discard && !entry->started_from);
        entry->bytes = bytes;
        pd_list_append(&self->unused, &entry->link);
        self->unused_count++;
        self->unused_bytes += bytes;
    }
    trim(self);
}

void cached_release(cached *held)
{
    let_go(held, false);
}

void cached_discard(cached *held)
{
    let_go(held, true);
}

void cache_evict(cache *self, const char *snapshot_id)
{
    {
        PD_LOCK(&self->monitor);
        cached *named = snapshot_id ? pd_map_get(&self->by_id, snapshot_id) : NULL;
        if (named)
            named->evicted = true;
        PD_LIST_EACH (node, &self->unused)
            PD_CONTAINER(node, cached, link)->evicted |= !snapshot_id;
    }
    trim(self);
}

static int attach(cached *entry, const snapshot_description *description, pd_error *err)
{
    cache *self = entry->cache;
    for (file_part part = 0; part < PART_COUNT; part++) {
        uint64_t size = store_part_size(description, part);
        if (size && pager_attach(runtime_pager(self->rt), snapshot_file(entry->id, part).text, size,
                                 err) < 0) {
            remove_images(self, entry->id);
            return -1;
        }
    }
    return 0;
}

static int prepare(cached *entry, bool for_memory, pd_error *err)
{
    cache *self = entry->cache;
    snapshot_description *description;
    if (store_describe(self->remote, (store_ref){entry->id}, &entry->arena, &description, err) <
            0 ||
        (!entry->attached && attach(entry, description, err) < 0))
        return -1;
    if (for_memory && store_part_size(description, PART_STATE))
        (entry->attached ? fetcher_warm : fetcher_prefetch)(self->fetcher, entry->id, description);
    entry->attached = true;
    entry->description = description;
    return 0;
}

cached *cache_acquire(cache *self, const char *snapshot_id, bool for_memory, pd_error *err)
{
    pd_auto(cached) cached *entry = NULL;
    {
        PD_LOCK(&self->monitor);
        entry = hold(self, snapshot_id);
        entry->started_from = true;
        entry->damage.code = PD_OK;
        if (entry->description)
            return pd_take(entry);
        entry->busy = true;
    }
    int result = prepare(entry, for_memory, err);
    {
        PD_LOCK(&self->monitor);
        entry->busy = false;
        pd_monitor_notify(&self->monitor);
    }
    return result < 0 ? NULL : pd_take(entry);
}

static bool is_listed(cache *self, const char *id)
{
    PD_LOCK(&self->monitor);
    return pd_map_get(&self->by_id, id) != NULL;
}

int cache_sweep(cache *self, bases *kept, pd_error *err)
{
    pd_autofree pager_entry *files = NULL;
    size_t count;
    if (pager_list(runtime_pager(self->rt), &files, &count, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        char id[PD_ID_SIZE];
        file_part part;
        if (!snapshot_file_parse(files[i].id, id, &part) || is_listed(self, id))
            continue;
        pd_auto(base) base *known = bases_find(kept, id);
        if (!known)
            remove_images(self, id);
    }
    return 0;
}

const char *cached_id(const cached *held)
{
    return held->id;
}

const snapshot_description *cached_description(const cached *held)
{
    return held->description;
}

void cached_explain(cached *held, pd_error *err)
{
    if (!held)
        return;
    PD_LOCK(&held->cache->monitor);
    if (held->damage.code != PD_OK)
        pd_error_set(err, PD_DATA_LOSS, PD_REASON_SNAPSHOT_DAMAGED, "%s", held->damage.message);
}
