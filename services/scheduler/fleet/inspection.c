#include "services/scheduler/fleet/inspection.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "services/scheduler/fleet/waiting.h"
#include "services/scheduler/history/clock.h"
#include "services/scheduler/history/disposal.h"
#include "services/scheduler/operations/background.h"
#include "services/scheduler/operations/recovery.h"
#include "services/scheduler/policy/reconcile.h"
#include "services/scheduler/store/sandboxes.h"

#define MAX_FAILURE_BYTES 800
/* How long a host whose lease has run out may take to answer. */
#define LAST_CALL_MS 10000
/* No rolling snapshot begins on a host that is taking this many snapshots. */
#define MAX_BUSY_SAVES 2

struct inspection {
    struct scheduler *scheduler;
    struct worker worker;
    pd_arena *arena;
    struct sandbox_list records;
    struct circumstances given;
    size_t busy_saves;
};

struct finding {
    struct sandbox *record;
    const hosted_vm *vm;
    enum remedy remedy;
    const char *cause;
};

struct findings {
    struct finding *items;
    size_t count;
};

static void consider(struct findings *findings, const struct circumstances *given,
                     struct sandbox *record, const hosted_vm *vm)
{
    struct finding finding = {record, vm};
    finding.remedy = reconcile_decide(given, record, vm, &finding.cause);
    if (finding.remedy != REMEDY_NONE)
        findings->items[findings->count++] = finding;
}

static struct findings compare(const struct inspection *inspection, hosted_vm *const *vms,
                               size_t vm_count)
{
    const struct sandbox_list *records = &inspection->records;
    struct findings findings = {
        pd_arena_array(inspection->arena, records->count + vm_count, sizeof *findings.items)};
    pd_map unmatched = {0};
    for (size_t i = 0; i < vm_count; i++)
        pd_map_put(&unmatched, vms[i]->sandbox_id, vms[i]);
    for (size_t i = 0; i < records->count; i++)
        consider(&findings, &inspection->given, &records->items[i],
                 pd_map_remove(&unmatched, records->items[i].id));
    pd_autofree void **strays = pd_map_values(&unmatched);
    for (void **vm = strays; *vm; vm++)
        consider(&findings, &inspection->given, NULL, *vm);
    pd_map_done(&unmatched, NULL);
    return findings;
}

/* The governor is asked only about those that would be paused. */
static void spare_the_waiting(struct inspection *inspection, struct findings findings)
{
    char **idle = pd_arena_array(inspection->arena, findings.count, sizeof *idle);
    size_t count = 0;
    struct finding *end = findings.items + findings.count;
    for (const struct finding *each = findings.items; each < end; each++)
        if (each->remedy == REMEDY_PAUSE)
            idle[count++] = each->vm->sandbox_id;
    struct circumstances given = inspection->given;
    waiting_find(inspection->scheduler, idle, count, &given.waiting);
    for (struct finding *each = findings.items; each < end; each++)
        if (each->remedy == REMEDY_PAUSE)
            each->remedy = reconcile_decide(&given, each->record, each->vm, &each->cause);
    pd_map_done(&given.waiting, NULL);
}

static int record_failure(struct inspection *inspection, struct sandbox *record, const char *cause,
                          pd_error *err)
{
    char *text = pd_arena_format(inspection->arena, "%.*s", MAX_FAILURE_BYTES, cause);
    pd_utf8_repair(text);
    pd_log_warn("sandbox %s has failed: %s", record->id, text);
    return background_interrupt(inspection->scheduler, record, &(struct move){MOVE_FAIL, text},
                                err);
}

/* Reads the record afresh, because the sandbox may have been created since the list was read. */
static int stop_if_unwanted(struct inspection *inspection, const hosted_vm *vm, pd_error *err)
{
    struct scheduler *scheduler = inspection->scheduler;
    struct sandbox record;
    bool known = sandboxes_get(scheduler->db, vm->sandbox_id, &record, inspection->arena, err) == 0;
    if (!known && err->code != PD_NOT_FOUND)
        return -1;
    const char *cause;
    if (reconcile_decide(&inspection->given, known ? &record : NULL, vm, &cause) != REMEDY_STOP)
        return 0;
    return workers_stop_sandbox(scheduler->workers, inspection->worker, vm->sandbox_id,
                                vm->generation, err);
}

static int remedy(struct inspection *inspection, const struct finding *finding, pd_error *err)
{
    struct scheduler *scheduler = inspection->scheduler;
    switch (finding->remedy) {
    case REMEDY_FAIL:
        return record_failure(inspection, finding->record, finding->cause, err);
    case REMEDY_RECOVER:
        return recovery_write_off(scheduler, finding->record, finding->cause, err);
    case REMEDY_STOP:
        return stop_if_unwanted(inspection, finding->vm, err);
    case REMEDY_RELEASE:
        return background_begin(scheduler, finding->record, CHORE_RELEASE, err);
    case REMEDY_PAUSE:
        return background_begin(scheduler, finding->record, CHORE_IDLE_PAUSE, err);
    case REMEDY_SNAPSHOT:
        if (inspection->busy_saves++ < MAX_BUSY_SAVES)
            return background_begin(scheduler, finding->record, CHORE_ROLLING_SNAPSHOT, err);
        break;
    case REMEDY_NONE:
        break;
    }
    return 0;
}

/* One VM that will not stop does not keep the others from their remedies. */
static int remedy_all(struct inspection *inspection, struct findings findings, pd_error *err)
{
    for (size_t i = 0; i < inspection->records.count; i++)
        inspection->busy_saves += operation_is_at(&inspection->records.items[i], STEP_SAVE);
    int result = 0;
    for (size_t i = 0; i < findings.count && !inspection->scheduler->stopping; i++) {
        pd_error failure;
        if (remedy(inspection, &findings.items[i], &failure) < 0)
            result = pd_fail_with(err, &failure);
    }
    return result;
}

static int check_heartbeat(struct inspection *inspection, const host_report *heartbeat,
                           bool *is_calm, pd_error *err)
{
    if (sandboxes_outline_on_host(inspection->scheduler->db, inspection->worker.host_id,
                                  &inspection->records, inspection->arena, err) < 0)
        return -1;
    *is_calm = compare(inspection, heartbeat->sandboxes, heartbeat->n_sandboxes).count == 0;
    return 0;
}

/* Gives NULL if the host does not answer. */
static Paddock__Internal__V1__GetInventoryResponse *ask_host(const struct inspection *inspection,
                                                             bool lease_expired, pd_error *err)
{
    struct scheduler *scheduler = inspection->scheduler;
    Paddock__Internal__V1__GetInventoryRequest request =
        PADDOCK__INTERNAL__V1__GET_INVENTORY_REQUEST__INIT;
    Paddock__Internal__V1__GetInventoryResponse *inventory;
    pd_rpc_options last_call = {PD_MIN(scheduler->settings->lease_ms / 2, LAST_CALL_MS)};
    return workers_call(scheduler->workers, inspection->worker, &pd_method_get_inventory,
                        lease_expired ? &last_call : NULL, &request.base, inspection->arena,
                        &inventory, err) < 0
               ? NULL
               : inventory;
}

int inspect_host(struct scheduler *scheduler, struct worker worker, const host_report *heartbeat,
                 bool lease_expired, bool *was_calm, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct inspection inspection = {
        scheduler, worker, &arena,
        .given = {worker.host_id, &scheduler->retention, pd_wall_us(), history_now(scheduler)}};
    *was_calm = false;
    if (heartbeat && check_heartbeat(&inspection, heartbeat, was_calm, err) < 0)
        return -1;
    if (!*was_calm) {
        if (sandboxes_on_host(scheduler->db, worker.host_id, &inspection.records, &arena, err) < 0)
            return -1;
        const Paddock__Internal__V1__GetInventoryResponse *inventory =
            ask_host(&inspection, lease_expired, err);
        if (!inventory)
            return lease_expired ? recovery_write_off_host(scheduler, worker.host_id, err) : -1;
        struct findings findings =
            compare(&inspection, inventory->sandboxes, inventory->n_sandboxes);
        *was_calm = findings.count == 0;
        spare_the_waiting(&inspection, findings);
        if (remedy_all(&inspection, findings, err) < 0)
            return -1;
    }
    return disposal_evict(scheduler, worker, err);
}
