#include "services/scheduler/policy/reconcile.h"

#include "common/base/text.h"

#define MAX_CHECK_GAP (5 * US_PER_SECOND)

static enum remedy fail_with(const char *text, const char **cause)
{
    *cause = text;
    return REMEDY_FAIL;
}

enum remedy reconcile_decide(const char *host_id, const struct sandbox *record, const hosted_vm *vm,
                             int64_t now, const char **cause)
{
    bool wanted = record && sandbox_has_vm(record) && pd_text_equal(record->host_id, host_id);
    if (vm && record && vm->state == SANDBOX_FAILED && record->state == SANDBOX_FAILED &&
        now - record->update_time < FAILURE_LINGER)
        return REMEDY_NONE;
    if (vm && (!wanted || vm->generation != record->generation))
        return REMEDY_STOP;
    if (!wanted)
        return REMEDY_NONE;

    bool starting = record->state == SANDBOX_STARTING;
    int64_t age = now - record->create_time;
    if (starting && age < (vm ? START_GRACE : START_ABANDONED))
        return REMEDY_NONE;
    if (!vm)
        return fail_with(starting ? "its create was interrupted before it reached the host"
                                  : "its host no longer has the VM",
                         cause);
    if (vm->state == SANDBOX_FAILED)
        return fail_with(pd_text_empty(vm->failure) ? "its VM has ended" : vm->failure, cause);
    return starting && vm->state == SANDBOX_RUNNING ? REMEDY_START : REMEDY_NONE;
}

void vigil_update(struct vigil *vigil, bool listening, int64_t now)
{
    if (!listening || now < vigil->last_check || now - vigil->last_check > MAX_CHECK_GAP)
        vigil->since = now;
    vigil->last_check = now;
}

bool reconcile_lease_expired(const struct host *host, const struct vigil *vigil, int64_t lease,
                             int64_t now)
{
    return now - PD_MAX(host->heartbeat_time, vigil->since) >= lease;
}
