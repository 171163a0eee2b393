#include "services/host-worker/worker/snapshots/bases.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "services/host-worker/worker/guest/startup.h"
#include "services/host-worker/worker/shape.h"

/* A boot keeps a core busy for seconds, so a burst of new shapes takes turns. Started
 * bases take far longer, and must not hold those up: see preparer.h. */
#define MAX_BOOTS 2
#define MAX_FAILED_RESTORES 3
#define FIRST_BOOT_MS 60000

typedef Paddock__Internal__V1__SnapshotRecord snapshot_record;

struct bases {
    runtime *rt;
    guest_group *guests;
    authority *trust;
    int dir;
    size_t limit;
    pd_monitor monitor;
    pd_list listed; /* least recently used first */
    size_t count;
    unsigned boots;
};

/* It is removed once it is neither listed nor held. */
struct base {
    pd_list link;
    bases *owner;
    char id[PD_ID_SIZE];
    snapshot_record *record;
    vm_shape shape;
    unsigned holders;
    unsigned failed_restores;
    bool ready;
    pd_error failure; /* why it could not be made */
    pd_arena arena;
};

static base *list_new(bases *owner, const char *id, const snapshot_record *record)
{
    base *entry = pd_new(base);
    entry->owner = owner;
    pd_text_copy(entry->id, sizeof entry->id, id);
    entry->record = pd_message_copy(&entry->arena, &record->base);
    entry->shape = shape_from_message(record->shape);
    entry->ready = record->saved;
    pd_list_append(&owner->listed, &entry->link);
    owner->count++;
    return entry;
}

static void unlist(base *entry)
{
    entry->owner->count -= !pd_list_empty(&entry->link);
    pd_list_remove(&entry->link);
}

static void entry_free(base *entry)
{
    pd_arena_done(&entry->arena);
    free(entry);
}

/* If the runtime fails, the record stays, and the next worker tries again. */
static void remove_stored(bases *owner, const char *id, snapshot_record *record)
{
    pd_error err;
    record->saved = false;
    if (records_put(owner->dir, id, &record->base, true, &err) < 0)
        pd_log_warn("%s", err.message);
    if (runtime_remove_snapshot(owner->rt, id, &err) < 0)
        pd_log_error("cannot remove the snapshot %s: %s", id, err.message);
    else
        records_remove(owner->dir, id);
}

void base_release(base *held)
{
    bases *owner = held->owner;
    {
        PD_LOCK(&owner->monitor);
        if (--held->holders > 0 || !pd_list_empty(&held->link))
            return;
    }
    remove_stored(owner, held->id, held->record);
    entry_free(held);
}

bases *bases_open(const char *host_dir, runtime *rt, guest_group *guests, authority *trust,
                  size_t limit, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_autoclose int dir = records_open(host_dir, "snapshots", err);
    if (dir < 0)
        return NULL;
    const record_entry *stored =
        records_load(dir, &paddock__internal__v1__snapshot_record__descriptor, &arena, err);
    if (!stored)
        return NULL;

    bases *owner = pd_new(bases);
    *owner = (bases){rt, guests, trust, pd_take_fd(&dir), limit};
    pd_monitor_init(&owner->monitor);
    pd_list_init(&owner->listed);
    for (; stored->id; stored++) {
        snapshot_record *record = stored->record;
        if (record->saved && pd_text_equal(record->fingerprint, runtime_describe(rt)->fingerprint))
            list_new(owner, stored->id, record);
        else
            remove_stored(owner, stored->id, record);
    }
    return owner;
}

void bases_free(bases *owner)
{
    if (!owner)
        return;
    for (pd_list *node; (node = pd_list_shift(&owner->listed));)
        entry_free(PD_CONTAINER(node, base, link));
    pd_close(&owner->dir);
    pd_monitor_done(&owner->monitor);
    free(owner);
}

static const char *id_of(const trust_kit *kit)
{
    return kit ? kit->authority_id : "";
}

static bool is_of(const base *entry, const disk_template *source, const trust_kit *kit)
{
    return pd_text_equal(entry->record->template_, source->name) &&
           pd_text_equal(entry->record->digest, source->record->digest) &&
           pd_text_equal(entry->record->authority_id, id_of(kit));
}

base_kind base_kind_for(const template_record *defaults)
{
    return template_has_commands(defaults) ? BASE_STARTED : BASE_BOOTED;
}

/* Under the lock. It counts as used. */
static base *find(bases *owner, const disk_template *source, const trust_kit *kit,
                  const vm_shape *shape, base_kind kind)
{
    PD_LIST_EACH (node, &owner->listed) {
        base *entry = PD_CONTAINER(node, base, link);
        if (!is_of(entry, source, kit) || !shape_equal(&entry->shape, shape) ||
            entry->record->started != (kind == BASE_STARTED))
            continue;
        pd_list_remove(node);
        pd_list_append(&owner->listed, node);
        return entry;
    }
    return NULL;
}

/* Holds the snapshot, and says whether it is the caller's to make. */
static base *find_or_add(bases *owner, const disk_template *source, const trust_kit *kit,
                         const vm_shape *shape, base_kind kind, bool *is_new)
{
    PD_LOCK(&owner->monitor);
    base *entry = find(owner, source, kit, shape, kind);
    if (entry) {
        entry->holders++;
        while (!entry->ready && entry->failure.code == PD_OK)
            pd_monitor_wait(&owner->monitor);
        return entry;
    }

    pd_autoarena pd_arena arena = {0};
    snapshot_record record = PADDOCK__INTERNAL__V1__SNAPSHOT_RECORD__INIT;
    record.format = RECORD_FORMAT;
    record.template_ = (char *)source->name;
    record.digest = source->record->digest;
    record.authority_id = (char *)id_of(kit);
    record.fingerprint = (char *)runtime_describe(owner->rt)->fingerprint;
    record.shape = shape_to_message(shape, &arena);
    record.started = kind == BASE_STARTED;
    char id[PD_ID_SIZE];
    pd_random_id(id);
    entry = list_new(owner, id, &record);
    entry->holders = 1;
    while (!record.started && owner->boots == MAX_BOOTS)
        pd_monitor_wait(&owner->monitor);
    owner->boots += !record.started;
    *is_new = true;
    return entry;
}

/* As a sandbox without a name or variables of its own, which reaches nothing. */
static int run_commands(guest *booted, const disk_template *source, pd_error *err)
{
    const Paddock__Internal__V1__StartSandboxRequest nobody =
        PADDOCK__INTERNAL__V1__START_SANDBOX_REQUEST__INIT;
    if (agent_activate(booted, source->record, NULL, &nobody, err) < 0)
        return -1;
    return startup_run_stock(booted, source, err);
}

static guest *start_vm(const base *entry, const disk_template *source, pd_error *err)
{
    bases *owner = entry->owner;
    char id[PD_ID_SIZE];
    pd_random_id(id);
    return guest_open(owner->guests, vm_boot(owner->rt, id, source->disk_fd, &entry->shape, err),
                      GUEST_BOOTING, err);
}

/* An emulated guest can hang as it boots, so a silent one is replaced, once. The second has the
 * full time, in case the first was only slow. */
static guest *boot(const base *entry, const disk_template *source, pd_error *err)
{
    pd_auto(guest) guest *booting = start_vm(entry, source, err);
    if (!booting)
        return NULL;
    int64_t began = pd_monotonic_ms();
    if (agent_await_boot_for(booting, FIRST_BOOT_MS, err) == 0)
        return pd_take(booting);
    /* A failure that comes much sooner is no silence. */
    if (pd_monotonic_ms() - began < FIRST_BOOT_MS - 1000)
        return NULL;
    pd_log_warn("the boot of '%s' has stalled, so it starts over", source->name);
    guest_destroy(pd_take(booting));
    booting = start_vm(entry, source, err);
    return booting && agent_await_boot(booting, err) == 0 ? pd_take(booting) : NULL;
}

static int boot_and_save(base *entry, const disk_template *source, const trust_kit *kit,
                         pd_error *err)
{
    bases *owner = entry->owner;
    if (records_put(owner->dir, entry->id, &entry->record->base, true, err) < 0)
        return -1;
    pd_auto(guest) guest *booted = boot(entry, source, err);
    if (!booted)
        return -1;
    agent_install_trust(booted, kit);
    if ((entry->record->started && run_commands(booted, source, err) < 0) ||
        agent_warm(booted, source->record, true, err) < 0 ||
        vm_save(guest_vm(booted), entry->id, err) < 0)
        return -1;
    entry->record->saved = true;
    return records_put(owner->dir, entry->id, &entry->record->base, true, err);
}

static void make(base *entry, const disk_template *source, const trust_kit *kit)
{
    int64_t began = pd_monotonic_ms();
    pd_error err;
    bool made = boot_and_save(entry, source, kit, &err) == 0;
    if (made)
        pd_log_info("made a snapshot of '%s' with %u vCPUs, %u MiB and a disk of %u MiB in %.1f s",
                    source->name, entry->shape.vcpus, entry->shape.memory_mib,
                    entry->shape.disk_mib, (double)(pd_monotonic_ms() - began) / 1000);

    PD_LOCK(&entry->owner->monitor);
    entry->ready = made;
    if (!made) {
        entry->failure = err;
        unlist(entry);
    }
    entry->owner->boots -= !entry->record->started;
    pd_monitor_notify(&entry->owner->monitor);
}

/* Unlists and holds one snapshot that is of an older disk of `source` or another CA, or one too
 * many. An outdated one may have other holders, the last of whom removes it. */
static base *take_surplus(bases *owner, const disk_template *source, const trust_kit *kit)
{
    PD_LOCK(&owner->monitor);
    base *surplus = NULL;
    PD_LIST_EACH (node, &owner->listed) {
        base *entry = PD_CONTAINER(node, base, link);
        bool outdated =
            pd_text_equal(entry->record->template_, source->name) && !is_of(entry, source, kit);
        bool is_spare = !surplus && entry->holders == 0 && owner->count > owner->limit;
        if (entry->ready && (outdated || is_spare))
            surplus = entry;
    }
    if (surplus) {
        unlist(surplus);
        surplus->holders++;
    }
    return surplus;
}

base *bases_acquire(bases *owner, const disk_template *source, const vm_shape *shape,
                    base_kind kind, pd_error *err)
{
    bool is_new = false;
    const trust_kit *kit = authority_kit(owner->trust);
    pd_auto(base) base *entry = find_or_add(owner, source, kit, shape, kind, &is_new);
    if (is_new) {
        make(entry, source, kit);
        /* Otherwise the newer disk's would look outdated. */
        bool is_current = template_is_current(source);
        for (base *surplus; is_current && (surplus = take_surplus(owner, source, kit));)
            base_release(surplus);
    }
    if (entry->ready)
        return pd_take(entry);
    pd_error_set(err, entry->failure.code, kind == BASE_STARTED ? entry->failure.reason : "",
                 "cannot boot the template '%s': %s", source->name, entry->failure.message);
    return NULL;
}

base *bases_peek(bases *owner, const disk_template *source, const vm_shape *shape)
{
    const trust_kit *kit = authority_kit(owner->trust);
    PD_LOCK(&owner->monitor);
    base *entry = find(owner, source, kit, shape, BASE_STARTED);
    if (!entry || !entry->ready)
        return NULL;
    entry->holders++;
    return entry;
}

base *bases_find(bases *owner, const char *id)
{
    PD_LOCK(&owner->monitor);
    PD_LIST_EACH (node, &owner->listed) {
        base *entry = PD_CONTAINER(node, base, link);
        if (entry->ready && pd_text_equal(entry->id, id)) {
            entry->holders++;
            return entry;
        }
    }
    return NULL;
}

const char *base_id(const base *held)
{
    return held->id;
}

guest *base_restore(base *held, pd_error *err)
{
    bases *owner = held->owner;
    char id[PD_ID_SIZE];
    pd_random_id(id);
    guest *restored = guest_open(
        owner->guests, vm_restore(owner->rt, id, held->id, &held->shape, err), GUEST_RUNNING, err);

    PD_LOCK(&owner->monitor);
    held->failed_restores = restored ? 0 : held->failed_restores + 1;
    if (held->failed_restores >= MAX_FAILED_RESTORES)
        unlist(held);
    return restored;
}
