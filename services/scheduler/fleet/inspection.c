#include "services/scheduler/fleet/inspection.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/map.h"
#include "common/base/text.h"
#include "services/scheduler/events/relay.h"
#include "services/scheduler/policy/reconcile.h"
#include "services/scheduler/store/sandboxes.h"

#define MAX_FAILURE_BYTES 800

struct inspection {
    struct scheduler *scheduler;
    struct worker worker;
    pd_arena *arena;
    struct sandbox_list records;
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

static void consider(struct findings *findings, const char *host_id, struct sandbox *record,
                     const hosted_vm *vm)
{
    struct finding finding = {record, vm};
    finding.remedy = reconcile_decide(host_id, record, vm, pd_wall_us(), &finding.cause);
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
        consider(&findings, inspection->worker.host_id, &records->items[i],
                 pd_map_remove(&unmatched, records->items[i].id));
    pd_autofree void **strays = pd_map_values(&unmatched);
    for (void **vm = strays; *vm; vm++)
        consider(&findings, inspection->worker.host_id, NULL, *vm);
    pd_map_done(&unmatched, NULL);
    return findings;
}

static int record_move(struct inspection *inspection, struct sandbox *record,
                       const struct move *move, pd_error *err)
{
    if (sandboxes_move_if_unchanged(inspection->scheduler->db, record, move, inspection->arena,
                                    err) < 0)
        return -1;
    relay_notify(inspection->scheduler->relay);
    return 0;
}

static int record_failure(struct inspection *inspection, struct sandbox *record, const char *cause,
                          pd_error *err)
{
    char *text = pd_arena_format(inspection->arena, "%.*s", MAX_FAILURE_BYTES, cause);
    pd_utf8_repair(text);
    if (record_move(inspection, record, &(struct move){MOVE_FAIL, text}, err) < 0)
        return -1;
    if (record->state == SANDBOX_FAILED)
        pd_log_warn("sandbox %s has failed: %s", record->id, record->failure);
    return 0;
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
    if (reconcile_decide(inspection->worker.host_id, known ? &record : NULL, vm, pd_wall_us(),
                         &cause) != REMEDY_STOP)
        return 0;
    return workers_stop_sandbox(scheduler->workers, inspection->worker, vm->sandbox_id,
                                vm->generation, err);
}

static int remedy(struct inspection *inspection, const struct finding *finding, pd_error *err)
{
    if (finding->remedy == REMEDY_START)
        return record_move(inspection, finding->record, &(struct move){MOVE_START}, err);
    if (finding->remedy == REMEDY_FAIL &&
        record_failure(inspection, finding->record, finding->cause, err) < 0)
        return -1;
    return finding->vm ? stop_if_unwanted(inspection, finding->vm, err) : 0;
}

/* One VM that will not stop does not keep the others from their remedies. */
static int remedy_all(struct inspection *inspection, struct findings findings, pd_error *err)
{
    int result = 0;
    for (size_t i = 0; i < findings.count && !inspection->scheduler->stopping; i++) {
        pd_error failure;
        if (remedy(inspection, &findings.items[i], &failure) < 0)
            result = pd_fail_with(err, &failure);
    }
    return result;
}

static int write_off(struct inspection *inspection, pd_error *err)
{
    const char *cause = pd_arena_format(inspection->arena, "its host %s has stopped answering",
                                        inspection->worker.host_id);
    for (size_t i = 0; i < inspection->records.count; i++)
        if (record_failure(inspection, &inspection->records.items[i], cause, err) < 0)
            return -1;
    return 0;
}

int inspect_host(struct scheduler *scheduler, struct worker worker, const host_report *heartbeat,
                 bool lease_expired, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct inspection inspection = {scheduler, worker, &arena};
    if (sandboxes_on_host(scheduler->db, worker.host_id, &inspection.records, &arena, err) < 0)
        return -1;
    if (heartbeat && compare(&inspection, heartbeat->sandboxes, heartbeat->n_sandboxes).count == 0)
        return 0;

    Paddock__Internal__V1__GetInventoryResponse *inventory;
    if (workers_get_inventory(scheduler->workers, worker, &inventory, &arena, err) < 0)
        return lease_expired ? write_off(&inspection, err) : -1;
    return remedy_all(&inspection,
                      compare(&inspection, inventory->sandboxes, inventory->n_sandboxes), err);
}
