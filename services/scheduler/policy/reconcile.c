#include "services/scheduler/policy/reconcile.h"

#include "common/base/text.h"
#include "common/message/time.h"

#define MAX_CHECK_GAP (5 * US_PER_SECOND)
/* Fewer silent hosts than this are taken for lost, even if they are most of the fleet. */
#define MIN_MASS_SILENCE 3

/* For a sandbox that runs, and has no operation. */
static enum remedy upkeep(const struct circumstances *given, const struct sandbox *record,
                          const hosted_vm *vm)
{
    if (vm->held)
        return REMEDY_RELEASE;
    if (given->now < record->retry_time)
        return REMEDY_NONE;
    const Paddock__V1__Lifecycle *lifecycle = record->lifecycle;
    if (lifecycle->idle_timeout && !pd_map_get(&given->waiting, record->id) &&
        vm->idle_milliseconds >= (uint64_t)pd_duration_ms(lifecycle->idle_timeout))
        return REMEDY_PAUSE;
    if (lifecycle->ephemeral || !vm->changed)
        return REMEDY_NONE;
    struct retention retention = retention_of(lifecycle->retention, given->retention);
    bool due = vm->idle_milliseconds >= SETTLED_IDLE_MS ||
               retention_is_due(&retention, record->snapshot_time, given->history_now);
    return due ? REMEDY_SNAPSHOT : REMEDY_NONE;
}

enum remedy reconcile_decide(const struct circumstances *given, const struct sandbox *record,
                             const hosted_vm *vm, const char **cause)
{
    if (vm && record && vm->state == SANDBOX_FAILED && record->state == SANDBOX_FAILED &&
        given->now - record->update_time < FAILURE_LINGER)
        return REMEDY_NONE;
    bool wanted = record && record->has_vm && pd_text_equal(record->host_id, given->host_id);
    if (vm && (!wanted || vm->generation != record->generation))
        return REMEDY_STOP;
    /* Until it runs, a VM is the business of the operation that starts it. */
    if (!wanted || record->state != SANDBOX_RUNNING)
        return REMEDY_NONE;
    if (!vm || vm->lost) {
        *cause = "its host no longer has the VM";
        return REMEDY_RECOVER;
    }
    if (vm->state == SANDBOX_FAILED) {
        *cause = pd_text_empty(vm->failure) ? "its VM has ended" : vm->failure;
        return REMEDY_FAIL;
    }
    return record->operation ? REMEDY_NONE : upkeep(given, record, vm);
}

void vigil_update(struct vigil *vigil, bool listening, int64_t now)
{
    if (!listening || now < vigil->last_check || now - vigil->last_check > MAX_CHECK_GAP)
        vigil->since = now;
    vigil->last_check = now;
}

/* Half a lease, so that hosts which fell silent together all count before the first is given up. A
 * silent one without sandboxes does not count, since it may have been gone for weeks. */
bool reconcile_suspects_outage(struct host_list hosts, int64_t lease, int64_t now)
{
    size_t heard = 0, missed = 0;
    for (const struct host *host = hosts.items; host < hosts.items + hosts.count; host++) {
        bool silent = now - host->heartbeat_time >= lease / 2;
        heard += !silent;
        missed += silent && host->sandbox_count > 0;
    }
    return missed > heard && (heard == 0 || missed >= MIN_MASS_SILENCE);
}

bool reconcile_lease_expired(const struct host *host, const struct vigil *vigil, int64_t lease,
                             int64_t now)
{
    return now - PD_MAX(host->heartbeat_time, vigil->since) >= lease;
}
