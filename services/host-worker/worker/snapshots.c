#include "services/host-worker/worker/snapshots.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "services/host-worker/worker/agent.h"
#include "services/host-worker/worker/shape.h"

/* A boot keeps a core busy for seconds, so a burst of new shapes takes turns. */
#define MAX_BOOTS 2
#define MAX_FAILED_RESTORES 3

typedef Paddock__Internal__V1__SnapshotRecord snapshot_record;

struct snapshots {
    runtime *rt;
    guest_group *guests;
    int dir;
    size_t limit;
    pd_monitor monitor;
    pd_list listed; /* least recently used first */
    size_t count;
    unsigned boots;
};

/* It is removed once it is neither listed nor held. */
struct snapshot {
    pd_list link;
    snapshots *cache;
    char id[PD_ID_SIZE];
    snapshot_record *record;
    vm_shape shape;
    unsigned holders;
    unsigned failed_restores;
    bool ready;
    pd_error failure; /* why it could not be made */
    pd_arena arena;
};

static snapshot *list_new(snapshots *cache, const char *id, const snapshot_record *record)
{
    snapshot *entry = pd_new(snapshot);
    entry->cache = cache;
    pd_text_copy(entry->id, sizeof entry->id, id);
    entry->record = pd_message_copy(&entry->arena, &record->base);
    entry->shape = shape_from_message(record->shape);
    entry->ready = record->saved;
    pd_list_append(&cache->listed, &entry->link);
    cache->count++;
    return entry;
}

static void unlist(snapshot *entry)
{
    entry->cache->count -= !pd_list_empty(&entry->link);
    pd_list_remove(&entry->link);
}

static void entry_free(snapshot *entry)
{
    pd_arena_done(&entry->arena);
    free(entry);
}

/* If the runtime fails, the record stays, and the next worker tries again. */
static void remove_stored(snapshots *cache, const char *id, snapshot_record *record)
{
    pd_error err;
    record->saved = false;
    if (records_put(cache->dir, id, &record->base, true, &err) < 0)
        pd_log_warn("%s", err.message);
    if (runtime_remove_snapshot(cache->rt, id, &err) < 0)
        pd_log_error("cannot remove the snapshot %s: %s", id, err.message);
    else
        records_remove(cache->dir, id);
}

void snapshot_release(snapshot *held)
{
    snapshots *cache = held->cache;
    {
        PD_LOCK(&cache->monitor);
        if (--held->holders > 0 || !pd_list_empty(&held->link))
            return;
    }
    remove_stored(cache, held->id, held->record);
    entry_free(held);
}

snapshots *snapshots_open(const char *host_dir, runtime *rt, guest_group *guests, size_t limit,
                          pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_autoclose int dir = records_open(host_dir, "snapshots", err);
    if (dir < 0)
        return NULL;
    const record_entry *stored =
        records_load(dir, &paddock__internal__v1__snapshot_record__descriptor, &arena, err);
    if (!stored)
        return NULL;

    snapshots *cache = pd_new(snapshots);
    *cache = (snapshots){rt, guests, pd_take_fd(&dir), limit};
    pd_monitor_init(&cache->monitor);
    pd_list_init(&cache->listed);
    for (; stored->id; stored++) {
        snapshot_record *record = stored->record;
        if (record->saved && pd_text_equal(record->fingerprint, runtime_describe(rt)->fingerprint))
            list_new(cache, stored->id, record);
        else
            remove_stored(cache, stored->id, record);
    }
    return cache;
}

void snapshots_free(snapshots *cache)
{
    if (!cache)
        return;
    for (pd_list *node; (node = pd_list_shift(&cache->listed));)
        entry_free(PD_CONTAINER(node, snapshot, link));
    pd_close(&cache->dir);
    pd_monitor_done(&cache->monitor);
    free(cache);
}

static bool is_of(const snapshot *entry, const disk_template *source)
{
    return pd_text_equal(entry->record->template_, source->name) &&
           pd_text_equal(entry->record->digest, source->record->digest);
}

/* Holds the snapshot, and says whether it is the caller's to make. */
static snapshot *find_or_add(snapshots *cache, const disk_template *source, const vm_shape *shape,
                             bool *is_new)
{
    PD_LOCK(&cache->monitor);
    PD_LIST_EACH (node, &cache->listed) {
        snapshot *entry = PD_CONTAINER(node, snapshot, link);
        if (!is_of(entry, source) || !shape_equal(&entry->shape, shape))
            continue;
        pd_list_remove(node);
        pd_list_append(&cache->listed, node);
        entry->holders++;
        while (!entry->ready && entry->failure.code == PD_OK)
            pd_monitor_wait(&cache->monitor);
        return entry;
    }

    pd_autoarena pd_arena arena = {0};
    snapshot_record record = PADDOCK__INTERNAL__V1__SNAPSHOT_RECORD__INIT;
    record.format = RECORD_FORMAT;
    record.template_ = (char *)source->name;
    record.digest = source->record->digest;
    record.fingerprint = (char *)runtime_describe(cache->rt)->fingerprint;
    record.shape = shape_to_message(shape, &arena);
    char id[PD_ID_SIZE];
    pd_random_id(id);
    snapshot *entry = list_new(cache, id, &record);
    entry->holders = 1;
    while (cache->boots == MAX_BOOTS)
        pd_monitor_wait(&cache->monitor);
    cache->boots++;
    *is_new = true;
    return entry;
}

static int boot_and_save(snapshot *entry, const disk_template *source, pd_error *err)
{
    snapshots *cache = entry->cache;
    char id[PD_ID_SIZE];
    pd_random_id(id);
    if (records_put(cache->dir, entry->id, &entry->record->base, true, err) < 0)
        return -1;
    pd_auto(guest) guest *booted = guest_open(
        cache->guests, vm_boot(cache->rt, id, source->disk_fd, &entry->shape, err), true, err);
    if (!booted || agent_prepare(booted, source, err) < 0 ||
        vm_save(guest_vm(booted), entry->id, err) < 0)
        return -1;
    entry->record->saved = true;
    return records_put(cache->dir, entry->id, &entry->record->base, true, err);
}

static void make(snapshot *entry, const disk_template *source)
{
    int64_t began = pd_monotonic_ms();
    pd_error err;
    bool made = boot_and_save(entry, source, &err) == 0;
    if (made)
        pd_log_info("made a snapshot of '%s' with %u vCPUs, %u MiB and a disk of %u MiB in %.1f s",
                    source->name, entry->shape.vcpus, entry->shape.memory_mib,
                    entry->shape.disk_mib, (double)(pd_monotonic_ms() - began) / 1000);

    PD_LOCK(&entry->cache->monitor);
    entry->ready = made;
    if (!made) {
        entry->failure = err;
        unlist(entry);
    }
    entry->cache->boots--;
    pd_monitor_notify(&entry->cache->monitor);
}

/* Unlists and holds one snapshot that is of an older disk of `source`, or one too many. */
static snapshot *take_surplus(snapshots *cache, const disk_template *source)
{
    PD_LOCK(&cache->monitor);
    snapshot *surplus = NULL;
    PD_LIST_EACH (node, &cache->listed) {
        snapshot *entry = PD_CONTAINER(node, snapshot, link);
        bool outdated =
            pd_text_equal(entry->record->template_, source->name) && !is_of(entry, source);
        if (entry->holders == 0 && (outdated || (!surplus && cache->count > cache->limit)))
            surplus = entry;
    }
    if (surplus) {
        unlist(surplus);
        surplus->holders++;
    }
    return surplus;
}

snapshot *snapshots_acquire(snapshots *cache, const disk_template *source, const vm_shape *shape,
                            pd_error *err)
{
    bool is_new = false;
    pd_auto(snapshot) snapshot *entry = find_or_add(cache, source, shape, &is_new);
    if (is_new) {
        make(entry, source);
        for (snapshot *surplus; (surplus = take_surplus(cache, source));)
            snapshot_release(surplus);
    }
    if (entry->ready)
        return pd_take(entry);
    pd_error_set(err, entry->failure.code, "", "cannot boot the template '%s': %s", source->name,
                 entry->failure.message);
    return NULL;
}

const char *snapshot_id(const snapshot *held)
{
    return held->id;
}

guest *snapshot_restore(snapshot *held, pd_error *err)
{
    snapshots *cache = held->cache;
    char id[PD_ID_SIZE];
    pd_random_id(id);
    guest *restored = guest_open(
        cache->guests, vm_restore(cache->rt, id, held->id, &held->shape, err), false, err);

    PD_LOCK(&cache->monitor);
    held->failed_restores = restored ? 0 : held->failed_restores + 1;
    if (held->failed_restores >= MAX_FAILED_RESTORES)
        unlist(held);
    return restored;
}
