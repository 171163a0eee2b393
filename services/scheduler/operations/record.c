#include "services/scheduler/operations/record.h"

#include "common/base/clock.h"
#include "services/scheduler/policy/placement.h"
#include "services/scheduler/store/hosts.h"
#include "services/scheduler/store/outcomes.h"

int record_placement(pd_db_transaction *transaction, struct sandbox *sandbox,
                     const struct snapshot *source, struct host_list hosts, pd_error *err)
{
    start_plan *plan = sandbox->operation->start;
    struct demand demand = {.shape = shape_of(plan->shape),
                            .template = source ? NULL : sandbox->template,
                            .runtime = source && !plan->boot ? source->runtime : NULL,
                            .wanted_runtime = *plan->runtime ? plan->runtime : NULL,
                            .preferred_host = source ? source->host_id : NULL,
                            .avoided_hosts = plan->avoided_hosts,
                            .avoided_count = plan->n_avoided_hosts,
                            .skip_pool = plan->skip_pool};
    struct host *host = placement_choose(hosts, &demand, pd_wall_us(), err);
    if (!host)
        return -1;
    host->memory_used_mib += demand.shape.memory_mib;
    sandbox->shape = demand.shape;
    sandbox->has_vm = true;
    sandbox->host_id = host->id;
    sandbox->host_address = host->report->address;
    sandbox->runtime = host->report->runtime;
    sandbox->generation++;
    sandbox->origin_id = source ? source->data_id : "";
    sandbox->head_id = "";
    sandbox->operation->step = STEP_START;
    if (source)
        snapshots_note_use(transaction, source->data_id, host->id);
    return 0;
}

int record_placement_alone(pd_db_transaction *transaction, struct sandbox *sandbox, pd_arena *arena,
                           pd_error *err)
{
    const char *source_id = sandbox->operation->start->snapshot_id;
    struct snapshot source;
    struct host_list hosts;
    if ((*source_id && snapshots_lock_either(transaction, sandbox->tenant_id, source_id, &source,
                                             arena, err) < 0) ||
        hosts_lock_all(transaction, &hosts, arena, err) < 0)
        return -1;
    return record_placement(transaction, sandbox, *source_id ? &source : NULL, hosts, err);
}

void record_end(pd_db_transaction *transaction, struct sandbox *sandbox, const pd_error *failure,
                pd_arena *arena)
{
    operation_record *operation = pd_take(sandbox->operation);
    sandbox->claim = "";
    sandbox->claim_time = 0;
    operation_outcome *outcome = operation->outcome;
    outcome->sandbox = sandbox_describe(sandbox, arena);
    if (failure) {
        outcome->code = failure->code;
        outcome->reason = pd_arena_strdup(arena, failure->reason);
        outcome->message = pd_arena_strdup(arena, failure->message);
    }
    if (failure && operation->step == STEP_SAVE)
        snapshots_abandon_pending(transaction, sandbox->id);
    if (operation->awaited)
        outcomes_save(transaction, operation);
    sandboxes_save(transaction, sandbox);
}

int record_interruption(pd_db_transaction *transaction, struct sandbox *sandbox,
                        const struct move *move, pd_arena *arena, pd_error *err)
{
    bool was_starting = sandbox->state == SANDBOX_STARTING;
    if (sandboxes_move(transaction, sandbox, move, err) < 0)
        return -1;
    if (move->kind == MOVE_DELETE && (*sandbox->last_snapshot_id || sandbox->operation))
        snapshots_purge_history(transaction, sandbox->id, false);
    if (!sandbox->operation) {
        sandboxes_save(transaction, sandbox);
        return 0;
    }
    pd_error failure;
    if (move->kind == MOVE_FAIL)
        sandbox_fail_not_running(sandbox, &failure);
    else if (was_starting)
        pd_error_set(&failure, PD_ABORTED, "", "sandbox %s was deleted while it started",
                     sandbox->id);
    else
        sandbox_fail_not_found(sandbox->id, &failure);
    record_end(transaction, sandbox, &failure, arena);
    return 0;
}
