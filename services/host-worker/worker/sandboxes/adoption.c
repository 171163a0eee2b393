/* Taking up what an earlier worker left. */
#include "common/base/log.h"
#include "services/host-worker/worker/guest/volumes.h"
#include "services/host-worker/worker/records.h"
#include "services/host-worker/worker/sandboxes/table.h"

/* Takes `machine`, which is NULL if the sandbox has lost its VM. */
static void adopt(sandbox *entry, vm *machine, guest_group *guests, cache *copies)
{
    const sandbox_record *record = entry->record;
    entry->lost = !machine;
    /* Without its VM, the host may have lost power, and its copies cannot be trusted. */
    if (machine && !record->origin_is_base)
        entry->origin = cache_add(copies, record->origin_id);
    if (machine && *record->head_id)
        entry->head = cache_add(copies, record->head_id);

    pd_error err = {PD_INTERNAL, .message = "its VM ended while the host's worker was down"};
    /* The last worker may have died in the middle of a capture. */
    if (machine && !record->held && vm_continue(machine, &err) < 0)
        vm_destroy(pd_take(machine), NULL);
    guest *adopted =
        guest_open(guests, machine, record->held ? GUEST_STOPPED : GUEST_RUNNING, &err);
    const volume_plan volumes = {
        {entry->id, record->generation}, record->volume_mounts, record->n_volume_mounts};
    if (adopted && volumes.mount_count > 0 && volumes_adopt(adopted, &volumes, &err) < 0)
        guest_destroy(pd_take(adopted));
    table_settle(entry, adopted, false, &err);
}

static sandbox *add(sandboxes *table, const record_entry *stored)
{
    PD_LOCK(&table->monitor);
    return table_add(table, stored->id, stored->record);
}

static void destroy_stray(void *machine)
{
    pd_error err;
    if (vm_destroy(machine, &err) < 0)
        pd_log_error("cannot remove a stray VM: %s", err.message);
}

int sandboxes_adopt(sandboxes *table, runtime *rt, guest_group *guests, cache *copies,
                    pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const record_entry *stored =
        records_load(table->dir, &paddock__internal__v1__sandbox_record__descriptor, &arena, err);
    pd_autofree vm **machines = stored ? runtime_adopt(rt, err) : NULL;
    if (!machines)
        return -1;

    pd_map unclaimed = {0};
    for (vm **machine = machines; *machine; machine++)
        pd_map_put(&unclaimed, vm_id(*machine), *machine);
    for (; stored->id; stored++) {
        sandbox *entry = add(table, stored);
        adopt(entry, pd_map_remove(&unclaimed, entry->record->vm_id), guests, copies);
    }
    if (table->by_id.count + unclaimed.count > 0)
        pd_log_info("found %zu sandboxes, and %zu VMs of none", table->by_id.count,
                    unclaimed.count);
    pd_map_done(&unclaimed, destroy_stray);
    return 0;
}
