/* How sandboxes come and go. */
#include "services/host-worker/worker/sandboxes/table.h"

#include <stdlib.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "services/host-worker/worker/records.h"
#include "services/host-worker/worker/sandboxes/capacity.h"
#include "services/host-worker/worker/shape.h"

sandboxes *sandboxes_open(const char *host_dir, const host_capacity *capacity, handover *egress,
                          reporter *reports, pd_error *err)
{
    int dir = records_open(host_dir, "sandboxes", err);
    if (dir < 0)
        return NULL;
    sandboxes *table = pd_new(sandboxes);
    *table = (sandboxes){dir, *capacity, egress, reports};
    pd_monitor_init(&table->monitor);
    stop_log_init(&table->stops);
    return table;
}

static void entry_free(void *user)
{
    sandbox *entry = user;
    guest_release(entry->guest);
    pd_arena_done(&entry->arena);
    free(entry);
}

void sandboxes_free(sandboxes *table)
{
    if (!table)
        return;
    pd_map_done(&table->by_id, entry_free);
    stop_log_done(&table->stops);
    pd_monitor_done(&table->monitor);
    pd_close(&table->dir);
    free(table);
}

/* Under the lock, as is the next. `sign` is 1 or -1. */
static void count_load(const sandbox *entry, int64_t sign)
{
    if (entry->state != STARTING && entry->state != RUNNING)
        return;
    host_load *load = &entry->table->load;
    vm_shape shape = shape_from_message(entry->record->shape);
    load->memory_mib += (uint64_t)(sign * shape.memory_mib);
    load->vcpus += (uint64_t)(sign * shape.vcpus);
    load->starting += (size_t)(sign * (entry->state == STARTING));
}

static void set_state(sandbox *entry, Paddock__V1__SandboxState state)
{
    count_load(entry, -1);
    entry->state = state;
    count_load(entry, 1);
    pd_monitor_notify(&entry->table->monitor);
}

host_load sandboxes_load(sandboxes *table)
{
    PD_LOCK(&table->monitor);
    return table->load;
}

sandbox *table_add(sandboxes *table, const char *id, const sandbox_record *record)
{
    sandbox *entry = pd_new(sandbox);
    entry->table = table;
    entry->id = pd_arena_strdup(&entry->arena, id);
    entry->record = pd_message_copy(&entry->arena, &record->base);
    pd_text_copy(entry->head_id, sizeof entry->head_id, record->head_id);
    entry->record->head_id = entry->head_id;
    entry->busy = true;
    pd_map_put(&table->by_id, id, entry);
    set_state(entry, STARTING);
    return entry;
}

sandbox *table_await(sandboxes *table, const char *id)
{
    sandbox *entry;
    while ((entry = pd_map_get(&table->by_id, id)) && entry->busy)
        pd_monitor_wait(&table->monitor);
    return entry;
}

int table_save(const sandbox *entry, pd_error *err)
{
    return records_put(entry->table->dir, entry->id, &entry->record->base, false, err);
}

/* Ends a busy sandbox that has no more use for `doomed`, which may be NULL. With a `failure` it
 * stays listed, unless it was stopped meanwhile. The record goes after the VM: a worker that dies
 * here leaves a sandbox that the next one reports as failed. */
static void retire(sandbox *entry, guest *doomed, const pd_error *failure)
{
    sandboxes *table = entry->table;
    handover_remove(table->egress, entry->id, entry->record->generation);
    guest_destroy(doomed);
    records_remove(table->dir, entry->id);
    cached_release(pd_take(entry->origin));
    cached_release(pd_take(entry->head));

    PD_LOCK(&table->monitor);
    if (!failure || entry->state == STOPPING) {
        set_state(entry, STOPPING);
        entry_free(pd_map_remove(&table->by_id, entry->id));
        return;
    }
    pd_log_warn("the sandbox %s has failed: %s", entry->id, failure->message);
    entry->failure = *failure;
    entry->busy = false;
    set_state(entry, FAILED);
}

/* A guest that fails after this is seen by sandboxes_reap. */
static int run(sandbox *entry, guest *started, pd_error *err)
{
    PD_LOCK(&entry->table->monitor);
    if (admit_generation(&entry->table->stops, entry->id, entry->record->generation, 0, err) < 0)
        return -1;
    if (guest_failure(started))
        return pd_fail(err, PD_INTERNAL, "%s", guest_failure(started)->message);
    handover_add(entry->table->egress, entry->id, entry->record->generation, entry->record->vm_id,
                 guest_take_egress(started));
    reporter_add(entry->table->reports, entry->id, started);
    entry->guest = started;
    entry->activity = activity_start(pd_monotonic_ms());
    entry->busy = false;
    set_state(entry, RUNNING);
    return 0;
}

int table_settle(sandbox *entry, guest *started, bool forget, pd_error *err)
{
    if (started && table_save(entry, err) == 0 && run(entry, started, err) == 0)
        return 0;
    retire(entry, started, forget ? NULL : err);
    return -1;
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
    uint64_t available_mib = capacity_available_mib(&table->capacity);

    PD_LOCK(&table->monitor);
    const sandbox *entry = table_await(table, id);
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
    if (admit_shape(&table->capacity, &table->load, available_mib, &shape, min_disk_mib, err) < 0)
        return -1;
    sandbox_record record = PADDOCK__INTERNAL__V1__SANDBOX_RECORD__INIT;
    record.format = RECORD_FORMAT;
    record.tenant_id = request->tenant_id;
    record.generation = request->generation;
    record.shape = request->shape;
    record.volume_mounts = request->volume_mounts;
    record.n_volume_mounts = request->n_volume_mounts;
    *claimed = table_add(table, id, &record);
    return 0;
}

int sandboxes_finish_start(sandbox *claimed, const started_guest *started, pd_error *err)
{
    sandbox_record *record = claimed->record;
    pd_arena *arena = &claimed->arena;
    claimed->origin = started->origin;
    if (!started->guest) {
        cached_explain(claimed->origin, err);
        /* A start that only found the helper or this worker away may be tried again. */
        return table_settle(claimed, NULL, err->code == PD_UNAVAILABLE, err);
    }
    record->vm_id = pd_arena_strdup(arena, vm_id(guest_vm(started->guest)));
    record->pooled = started->pooled;
    record->origin_is_base = !started->origin;
    record->origin_id =
        pd_arena_strdup(arena, started->origin ? cached_id(started->origin) : started->base_id);
    record->template_ = pd_message_copy(arena, &started->defaults->base);
    record->platform = pd_message_copy(arena, &started->platform->base);
    return table_settle(claimed, started->guest, false, err);
}

int sandboxes_stop(sandboxes *table, const char *sandbox_id, uint32_t generation, pd_error *err)
{
    sandbox *entry;
    guest *doomed;
    {
        PD_LOCK(&table->monitor);
        entry = pd_map_get(&table->by_id, sandbox_id);
        if (entry && entry->record->generation > generation)
            return admit_generation(&table->stops, sandbox_id, generation,
                                    entry->record->generation, err);
        stop_log_add(&table->stops, sandbox_id, generation, pd_monotonic_ms());
        if (entry)
            set_state(entry, STOPPING);
        /* Whoever starts or retires it meanwhile forgets it; a borrower leaves that to us. */
        while ((entry = pd_map_get(&table->by_id, sandbox_id)) && entry->state == STOPPING &&
               entry->busy)
            pd_monitor_wait(&table->monitor);
        if (!entry || entry->state != STOPPING)
            return 0;
        entry->busy = true;
        doomed = pd_take(entry->guest);
    }
    retire(entry, doomed, NULL);
    return 0;
}

void table_bury(sandbox *entry)
{
    pd_error failure = *guest_failure(entry->guest);
    failure.code = PD_INTERNAL;
    guest_explain(entry->guest, &failure);
    cached_explain(entry->origin, &failure);
    guest *doomed;
    {
        PD_LOCK(&entry->table->monitor);
        entry->failure = failure;
        doomed = pd_take(entry->guest);
    }
    retire(entry, doomed, &failure);
}

static sandbox *take_broken(sandboxes *table)
{
    PD_LOCK(&table->monitor);
    pd_autofree sandbox **all = (sandbox **)pd_map_values(&table->by_id);
    for (sandbox **at = all; *at; at++) {
        if (!(*at)->busy && (*at)->guest && guest_failure((*at)->guest)) {
            (*at)->busy = true;
            return *at;
        }
    }
    return NULL;
}

void sandboxes_reap(sandboxes *table)
{
    for (sandbox *entry; (entry = take_broken(table));)
        table_bury(entry);
}
