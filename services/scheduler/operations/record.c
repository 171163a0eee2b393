#include "services/scheduler/operations/record.h"

#include "common/config/config.h"
#include "services/scheduler/store/outcomes.h"

static struct demand demand_of(const struct sandbox *sandbox, const struct snapshot *source,
                               pd_arena *arena)
{
    const start_plan *plan = sandbox->operation->start;
    struct demand demand = {.shape = shape_of(plan->shape),
                            .template = source ? NULL : sandbox->template,
                            .requirements = sandbox->makeup->placement,
                            .wanted_runtime = *plan->runtime ? plan->runtime : NULL,
                            .avoided_hosts = plan->avoided_hosts,
                            .avoided_count = plan->n_avoided_hosts,
                            .cordon_exempt_host =
                                plan->may_return ? sandbox->operation->moved_from : NULL,
                            .skip_pool = plan->skip_pool};
    if (source)
        demand.holders = pd_config_split(source->holders, &demand.holder_count, arena);
    if (source && !plan->boot) {
        demand.runtime = source->runtime;
        demand.platform = snapshot_platform(source, arena);
    }
    return demand;
}

static void take_berth(struct sandbox *sandbox, const struct berth *berth,
                       const struct snapshot *source)
{
    sandbox->shape = shape_of(sandbox->operation->start->shape);
    sandbox->has_vm = true;
    sandbox->host_id = berth->host_id;
    sandbox->host_address = berth->address;
    sandbox->runtime = berth->runtime;
    sandbox->generation++;
    sandbox->origin_id = source ? source->data_id : "";
    sandbox->head_id = "";
    sandbox->operation->step = STEP_START;
}

int record_placement(pd_db_transaction *transaction, struct roster *roster,
                     struct sandbox *const *sandboxes, size_t count, const struct snapshot *source,
                     pd_arena *arena, pd_error *err)
{
    const struct sandbox *first = sandboxes[0];
    struct reservation reservation = {demand_of(first, source, arena), count,
                                      first->has_vm ? first->host_id : NULL};
    if (roster_reserve(roster, transaction, &reservation, arena, err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        take_berth(sandboxes[i], &reservation.berths[i], source);
        if (source)
            snapshots_note_use(transaction, source->data_id, sandboxes[i]->host_id);
    }
    return 0;
}

int record_placement_alone(pd_db_transaction *transaction, struct roster *roster,
                           struct sandbox *sandbox, pd_arena *arena, pd_error *err)
{
    const char *source_id = sandbox->operation->start->snapshot_id;
    struct snapshot source;
    if (*source_id &&
        snapshots_lock_either(transaction, sandbox->tenant_id, source_id, &source, arena, err) < 0)
        return -1;
    return record_placement(transaction, roster, &sandbox, 1, *source_id ? &source : NULL, arena,
                            err);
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
