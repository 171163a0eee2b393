#include "services/host-worker/worker/sandboxes.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/lock.h"
#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "services/host-worker/worker/records.h"
#include "services/host-worker/worker/shape.h"

#define STARTING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_STARTING
#define RUNNING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_RUNNING
#define FAILED PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_FAILED
#define STOPPING PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_DELETED

typedef Paddock__Internal__V1__SandboxRecord sandbox_record;

struct sandboxes {
    int dir;
    host_capacity capacity;
    guest_group *guests;
    pd_monitor monitor;
    pd_map by_id;
    stop_log stops;
    uint64_t memory_used_mib; /* by those that start or run */
};

struct sandbox {
    const char *id;
    sandbox_record *record;
    Paddock__V1__SandboxState state;
    /* One thread is making or destroying its VM, outside the lock, and nobody else may free it. */
    bool busy;
    guest *guest;     /* while it runs */
    pd_error failure; /* once it has failed */
    pd_arena arena;
};

static bool takes_memory(const sandbox *entry)
{
    return entry->state == STARTING || entry->state == RUNNING;
}

/* This and the three after it are called under the lock. */
static void set_state(sandboxes *table, sandbox *entry, Paddock__V1__SandboxState state)
{
    uint32_t memory_mib = shape_from_message(entry->record->shape).memory_mib;
    table->memory_used_mib -= takes_memory(entry) ? memory_mib : 0;
    entry->state = state;
    table->memory_used_mib += takes_memory(entry) ? memory_mib : 0;
    pd_monitor_notify(&table->monitor);
}

static sandbox *add(sandboxes *table, const char *id, const sandbox_record *record)
{
    sandbox *entry = pd_new(sandbox);
    entry->id = pd_arena_strdup(&entry->arena, id);
    entry->record = pd_message_copy(&entry->arena, &record->base);
    entry->busy = true;
    pd_map_put(&table->by_id, id, entry);
    set_state(table, entry, STARTING);
    return entry;
}

static void entry_free(void *user)
{
    sandbox *entry = user;
    pd_arena_done(&entry->arena);
    free(entry);
}

static void forget(sandboxes *table, sandbox *entry)
{
    set_state(table, entry, STOPPING);
    entry_free(pd_map_remove(&table->by_id, entry->id));
}

/* Ends a busy sandbox that has no more use for `doomed`, which may be NULL. With a `failure` it
 * stays listed, unless it was stopped meanwhile. The record goes last: a worker that dies here
 * leaves a sandbox that the next one reports as failed. */
static void retire(sandboxes *table, sandbox *entry, guest *doomed, const pd_error *failure)
{
    guest_destroy(doomed);
    records_remove(table->dir, entry->id);
    PD_LOCK(&table->monitor);
    if (!failure || entry->state == STOPPING) {
        forget(table, entry);
        return;
    }
    pd_log_warn("the sandbox %s has failed: %s", entry->id, failure->message);
    entry->failure = *failure;
    entry->busy = false;
    set_state(table, entry, FAILED);
}

/* Makes a busy sandbox run on `started`, unless it was stopped or its guest has failed. A guest
 * that fails later is seen by sandboxes_reap. */
static int run(sandboxes *table, sandbox *entry, guest *started, pd_error *err)
{
    PD_LOCK(&table->monitor);
    if (admit_generation(&table->stops, entry->id, entry->record->generation, 0, err) < 0)
        return -1;
    if (guest_failure(started))
        return pd_fail(err, PD_INTERNAL, "%s", guest_failure(started)->message);
    entry->guest = started;
    entry->busy = false;
    set_state(table, entry, RUNNING);
    return 0;
}

static sandbox *wait_until_settled(sandboxes *table, const char *id)
{
    sandbox *entry;
    while ((entry = pd_map_get(&table->by_id, id)) && entry->busy)
        pd_monitor_wait(&table->monitor);
    return entry;
}

static uint32_t held_generation(sandboxes *table, const char *id)
{
    PD_LOCK(&table->monitor);
    const sandbox *entry = pd_map_get(&table->by_id, id);
    return entry ? entry->record->generation : 0;
}

int sandboxes_claim(sandboxes *table, const Paddock__Internal__V1__StartSandboxRequest *request,
                    uint32_t min_disk_mib, sandbox **claimed, bool *pooled, pd_error *err)
{
    const char *id = request->sandbox_id;
    uint32_t held = held_generation(table, id);
    if (held != 0 && held < request->generation && sandboxes_stop(table, id, held, err) < 0)
        return -1;

    PD_LOCK(&table->monitor);
    const sandbox *entry = wait_until_settled(table, id);
    held = entry ? entry->record->generation : 0;
    if (admit_generation(&table->stops, id, request->generation, held, err) < 0)
        return -1;
    if (entry && held != request->generation)
        return pd_fail(err, PD_UNAVAILABLE, "an older generation of %s got in the way", id);
    if (entry) {
        *pooled = entry->record->pooled;
        return entry->state == RUNNING ? 0 : pd_fail_with(err, &entry->failure);
    }

    vm_shape shape = shape_from_message(request->shape);
    if (admit_shape(&table->capacity, table->memory_used_mib, &shape, min_disk_mib, err) < 0)
        return -1;
    sandbox_record record = PADDOCK__INTERNAL__V1__SANDBOX_RECORD__INIT;
    record.format = RECORD_FORMAT;
    record.tenant_id = request->tenant_id;
    record.generation = request->generation;
    record.shape = request->shape;
    *claimed = add(table, id, &record);
    return 0;
}

int sandboxes_finish_start(sandboxes *table, sandbox *claimed, guest *started, bool pooled,
                           pd_error *err)
{
    if (started) {
        claimed->record->vm_id = pd_arena_strdup(&claimed->arena, vm_id(guest_vm(started)));
        claimed->record->pooled = pooled;
        /* Not durably, because what would lose the record ends the VM too. */
        if (records_put(table->dir, claimed->id, &claimed->record->base, false, err) == 0 &&
            run(table, claimed, started, err) == 0)
            return 0;
    }
    /* A start that only found the helper or this worker away may be tried again. */
    retire(table, claimed, started, err->code == PD_UNAVAILABLE ? NULL : err);
    return -1;
}

/* Sets `*owned` if the sandbox is the caller's to retire. */
static int begin_stop(sandboxes *table, const char *id, uint32_t generation, sandbox **owned,
                      pd_error *err)
{
    PD_LOCK(&table->monitor);
    sandbox *entry = pd_map_get(&table->by_id, id);
    if (entry && entry->record->generation > generation)
        return admit_generation(&table->stops, id, generation, entry->record->generation, err);
    stop_log_add(&table->stops, id, generation, pd_monotonic_ms());
    if (!entry)
        return 0;
    set_state(table, entry, STOPPING);
    if (!entry->busy) {
        entry->busy = true;
        *owned = entry;
        return 0;
    }
    while ((entry = pd_map_get(&table->by_id, id)) && entry->state == STOPPING)
        pd_monitor_wait(&table->monitor);
    return 0;
}

int sandboxes_stop(sandboxes *table, const char *sandbox_id, uint32_t generation, pd_error *err)
{
    sandbox *owned = NULL;
    if (begin_stop(table, sandbox_id, generation, &owned, err) < 0)
        return -1;
    if (owned)
        retire(table, owned, owned->guest, NULL);
    return 0;
}

/* Returns a sandbox that has lost its guest, and is now the caller's to retire. */
static sandbox *take_broken(sandboxes *table, guest **doomed)
{
    PD_LOCK(&table->monitor);
    pd_autofree sandbox **all = (sandbox **)pd_map_values(&table->by_id);
    for (sandbox **at = all; *at; at++) {
        sandbox *entry = *at;
        if (entry->busy || !entry->guest || !guest_failure(entry->guest))
            continue;
        entry->busy = true;
        entry->failure = *guest_failure(entry->guest);
        *doomed = pd_take(entry->guest);
        return entry;
    }
    return NULL;
}

void sandboxes_reap(sandboxes *table)
{
    guest *doomed = NULL;
    for (sandbox *entry; (entry = take_broken(table, &doomed));) {
        pd_error failure = *guest_failure(doomed);
        failure.code = PD_INTERNAL;
        guest_explain(doomed, &failure);
        retire(table, entry, doomed, &failure);
    }
}

Paddock__Internal__V1__HostedSandbox **sandboxes_list(sandboxes *table, pd_arena *arena,
                                                      size_t *count)
{
    PD_LOCK(&table->monitor);
    pd_autofree sandbox **all = (sandbox **)pd_map_values(&table->by_id);
    Paddock__Internal__V1__HostedSandbox **list =
        pd_arena_array(arena, table->by_id.count, sizeof *list);
    *count = 0;
    for (sandbox **at = all; *at; at++) {
        const sandbox *entry = *at;
        if (entry->state == STOPPING)
            continue;
        Paddock__Internal__V1__HostedSandbox *item =
            pd_message_new(arena, &paddock__internal__v1__hosted_sandbox__descriptor);
        item->sandbox_id = pd_arena_strdup(arena, entry->id);
        item->generation = entry->record->generation;
        item->state = entry->state;
        if (entry->state == FAILED)
            item->failure = pd_arena_strdup(arena, entry->failure.message);
        list[(*count)++] = item;
    }
    return list;
}

static int check_access(const sandbox *entry, const pd_grant *grant, pd_error *err)
{
    if (!entry || entry->state == STOPPING ||
        !pd_text_equal(entry->record->tenant_id, grant->tenant_id))
        return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_SANDBOX_NOT_FOUND,
                              "there is no sandbox '%s'", grant->sandbox_id);
    if (entry->record->generation != grant->generation)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_STALE_GENERATION,
                              "the grant is for another generation of the sandbox %s", entry->id);
    if (entry->state == STARTING)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                              "the sandbox %s is still starting", entry->id);
    const pd_error *failure = entry->guest ? guest_failure(entry->guest) : &entry->failure;
    if (failure)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                              "the sandbox %s has failed: %s", entry->id, failure->message);
    return 0;
}

guest *sandboxes_find(sandboxes *table, const pd_grant *grant, pd_error *err)
{
    PD_LOCK(&table->monitor);
    const sandbox *entry = pd_map_get(&table->by_id, grant->sandbox_id);
    return check_access(entry, grant, err) < 0 ? NULL : entry->guest;
}

/* Takes `machine`, which is NULL if the sandbox has lost its VM. */
static void adopt(sandboxes *table, const record_entry *stored, vm *machine)
{
    pd_error err = {PD_INTERNAL, .message = "its VM ended while the host's worker was down"};
    sandbox *entry = add(table, stored->id, stored->record);
    guest *adopted = guest_open(table->guests, machine, false, &err);
    if (!adopted || run(table, entry, adopted, &err) < 0)
        retire(table, entry, adopted, &err);
}

static void destroy_stray(void *machine)
{
    pd_error err;
    if (vm_destroy(machine, &err) < 0)
        pd_log_error("cannot remove a stray VM: %s", err.message);
}

sandboxes *sandboxes_open(const char *host_dir, runtime *rt, guest_group *guests,
                          const host_capacity *capacity, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_autoclose int dir = records_open(host_dir, "sandboxes", err);
    if (dir < 0)
        return NULL;
    const record_entry *stored =
        records_load(dir, &paddock__internal__v1__sandbox_record__descriptor, &arena, err);
    pd_autofree vm **machines = stored ? runtime_adopt(rt, err) : NULL;
    if (!machines)
        return NULL;

    sandboxes *table = pd_new(sandboxes);
    *table = (sandboxes){pd_take_fd(&dir), *capacity, guests};
    pd_monitor_init(&table->monitor);
    stop_log_init(&table->stops);
    pd_map unclaimed = {0};
    for (vm **machine = machines; *machine; machine++)
        pd_map_put(&unclaimed, vm_id(*machine), *machine);
    for (; stored->id; stored++)
        adopt(table, stored, pd_map_remove(&unclaimed, ((sandbox_record *)stored->record)->vm_id));
    if (table->by_id.count + unclaimed.count > 0)
        pd_log_info("found %zu sandboxes, and %zu VMs of none", table->by_id.count,
                    unclaimed.count);
    pd_map_done(&unclaimed, destroy_stray);
    return table;
}

static void release(void *user)
{
    guest_release(((sandbox *)user)->guest);
    entry_free(user);
}

void sandboxes_free(sandboxes *table)
{
    if (!table)
        return;
    pd_map_done(&table->by_id, release);
    stop_log_done(&table->stops);
    pd_monitor_done(&table->monitor);
    pd_close(&table->dir);
    free(table);
}
