#include "services/scheduler/operations/move.h"

#include "common/base/clock.h"
#include "common/base/reason.h"
#include "services/scheduler/store/hosts.h"

static int hand_over(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                     pd_error *err)
{
    struct move pause = {MOVE_PAUSE, sandbox->operation->cause};
    move_plan_resume(sandbox, run->arena);
    if (sandboxes_move(transaction, sandbox, &pause, err) < 0)
        return -1;
    sandbox->has_vm = true; /* as its row still says, so that both hosts are locked in order */
    if (record_placement_alone(transaction, run->scheduler->roster, sandbox, run->arena, err) == 0)
        return 0;
    /* PD_UNAVAILABLE would be taken for an outage of Postgres. */
    if (pd_error_is(err, PD_REASON_NO_CAPACITY))
        err->code = PD_RESOURCE_EXHAUSTED;
    return -1;
}

int move_record_saved(pd_db_transaction *transaction, struct run *run, struct sandbox *sandbox,
                      pd_error *err)
{
    if (!operation_holds_vm(sandbox->operation))
        move_plan_last_save(sandbox->operation);
    else if (hand_over(transaction, run, sandbox, err) < 0)
        return -1;
    sandboxes_save(transaction, sandbox);
    return 0;
}

void move_record_failure(pd_db_transaction *transaction, struct sandbox *sandbox,
                         const pd_error *failure)
{
    sandbox->retry_time = PD_MAX(sandbox->retry_time, pd_wall_us() + MOVE_BACKOFF);
    hosts_note_move_failure(transaction, sandbox->operation->moved_from, failure->message);
}
