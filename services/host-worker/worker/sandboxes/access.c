/* Using the sandboxes that are there: listing, clients' calls, and borrowing. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/message/message.h"
#include "services/host-worker/worker/guest/volumes.h"
#include "services/host-worker/worker/sandboxes/table.h"

static Paddock__Internal__V1__HostedSandbox *describe(const sandbox *entry, pd_arena *arena)
{
    Paddock__Internal__V1__HostedSandbox *item =
        pd_message_new(arena, &paddock__internal__v1__hosted_sandbox__descriptor);
    item->sandbox_id = pd_arena_strdup(arena, entry->id);
    item->generation = entry->record->generation;
    item->state = entry->state;
    if (entry->state == FAILED) {
        item->failure = pd_arena_strdup(arena, entry->failure.message);
        item->lost = entry->lost;
    }
    if (entry->state == RUNNING) {
        item->idle_milliseconds = (uint64_t)activity_idle_ms(&entry->activity);
        item->changed = entry->activity.changed;
        item->held = entry->record->held;
    }
    return item;
}

Paddock__Internal__V1__HostedSandbox **sandboxes_list(sandboxes *table, pd_arena *arena,
                                                      size_t *count)
{
    PD_LOCK(&table->monitor);
    pd_autofree sandbox **all = (sandbox **)pd_map_values(&table->by_id);
    Paddock__Internal__V1__HostedSandbox **list =
        pd_arena_array(arena, table->by_id.count, sizeof *list);
    *count = 0;
    for (sandbox **at = all; *at; at++)
        if ((*at)->state != STOPPING)
            list[(*count)++] = describe(*at, arena);
    return list;
}

static int fail_missing(const char *id, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_SANDBOX_NOT_FOUND,
                          "there is no sandbox '%s'", id);
}

static int check_running(const sandbox *entry, uint32_t generation, pd_error *err)
{
    if (entry->state == STOPPING)
        return fail_missing(entry->id, err);
    if (entry->record->generation != generation)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_STALE_GENERATION,
                              "the call is for another generation of the sandbox %s", entry->id);
    if (entry->state == STARTING)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                              "the sandbox %s is still starting", entry->id);
    const pd_error *failure = entry->guest ? guest_failure(entry->guest) : &entry->failure;
    if (failure)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                              "the sandbox %s has failed: %s", entry->id, failure->message);
    return 0;
}

static int check_access(const sandbox *entry, const pd_grant *grant, pd_error *err)
{
    if (!entry || !pd_text_equal(entry->record->tenant_id, grant->tenant_id))
        return fail_missing(grant->sandbox_id, err);
    if (entry->record->held && entry->state != FAILED)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_SANDBOX_NOT_RUNNING,
                              "the sandbox %s is being paused or rolled back", entry->id);
    return check_running(entry, grant->generation, err);
}

/* Whether one that was lost has failed is for the scheduler to say. */
static bool has_failed(const sandbox *entry, const pd_grant *grant)
{
    return entry && entry->record->generation == grant->generation && !entry->lost &&
           (entry->state == FAILED ||
            (entry->state == RUNNING && (!entry->guest || guest_failure(entry->guest))));
}

guest *sandboxes_enter(sandboxes *table, const pd_grant *grant, pd_error *err)
{
    PD_LOCK(&table->monitor);
    sandbox *entry = pd_map_get(&table->by_id, grant->sandbox_id);
    if (check_access(entry, grant, err) < 0) {
        if (!has_failed(entry, grant))
            pd_text_copy(err->reason, sizeof err->reason, PD_REASON_STALE_ROUTE);
        return NULL;
    }
    activity_call_began(&entry->activity);
    entry->fragile_calls++;
    return entry->guest;
}

void sandboxes_secure_call(sandboxes *table, const pd_grant *grant)
{
    PD_LOCK(&table->monitor);
    sandbox *entry = pd_map_get(&table->by_id, grant->sandbox_id);
    if (entry && entry->record->generation == grant->generation && entry->fragile_calls > 0 &&
        --entry->fragile_calls == 0 && entry->record->held)
        pd_monitor_notify(&table->monitor);
}

int sandboxes_leave(sandboxes *table, const pd_grant *grant, pd_error *err)
{
    PD_LOCK(&table->monitor);
    sandbox *entry = pd_map_get(&table->by_id, grant->sandbox_id);
    if (entry && entry->record->generation == grant->generation)
        activity_call_ended(&entry->activity);
    return check_access(entry, grant, err);
}

sandbox *sandboxes_borrow(sandboxes *table, const char *sandbox_id, uint32_t generation,
                          pd_error *err)
{
    PD_LOCK(&table->monitor);
    sandbox *entry = table_await(table, sandbox_id);
    if ((entry ? check_running(entry, generation, err) : fail_missing(sandbox_id, err)) < 0)
        return NULL;
    entry->busy = true;
    return entry;
}

void sandbox_give_back(sandbox *borrowed)
{
    {
        PD_LOCK(&borrowed->table->monitor);
        /* The reaper has passed over it if it failed while it was borrowed. */
        if (!guest_failure(borrowed->guest)) {
            borrowed->busy = false;
            pd_monitor_notify(&borrowed->table->monitor);
            return;
        }
    }
    table_bury(borrowed);
}

guest *sandbox_guest(const sandbox *borrowed)
{
    return borrowed->guest;
}

const sandbox_record *sandbox_facts(const sandbox *borrowed)
{
    return borrowed->record;
}

static void mark_held(sandbox *borrowed, bool held)
{
    PD_LOCK(&borrowed->table->monitor);
    borrowed->record->held = held;
}

int sandbox_set_held(sandbox *borrowed, bool held, pd_error *err)
{
    mark_held(borrowed, held);
    if (table_save(borrowed, err) == 0)
        return 0;
    mark_held(borrowed, false);
    return -1;
}

void sandbox_await_calls(sandbox *borrowed, int64_t timeout_ms)
{
    int64_t deadline_ms = pd_monotonic_ms() + timeout_ms;
    PD_LOCK(&borrowed->table->monitor);
    while (borrowed->fragile_calls > 0 && pd_monotonic_ms() < deadline_ms)
        pd_monitor_wait_until(&borrowed->table->monitor, deadline_ms);
}

void sandbox_set_changed(sandbox *borrowed, bool changed)
{
    PD_LOCK(&borrowed->table->monitor);
    borrowed->activity.changed = changed;
}

void sandbox_set_head(sandbox *borrowed, cached *head)
{
    cached *previous = borrowed->head;
    borrowed->head = head;
    pd_text_copy(borrowed->head_id, sizeof borrowed->head_id, cached_id(head));
    pd_error err;
    /* With an old record, the next worker only uploads more than it had to. */
    if (table_save(borrowed, &err) < 0)
        pd_log_warn("%s", err.message);
    cached_discard(previous);
}

/* Borrows the sandbox unless that would mean waiting. */
static sandbox *borrow_if_free(sandboxes *table, const char *id)
{
    PD_LOCK(&table->monitor);
    sandbox *entry = pd_map_get(&table->by_id, id);
    if (!entry || entry->busy || entry->state != RUNNING || entry->record->held)
        return NULL;
    entry->busy = true;
    return entry;
}

void sandboxes_sample(sandboxes *table)
{
    pd_autoarena pd_arena arena = {0};
    size_t count;
    Paddock__Internal__V1__HostedSandbox **listed = sandboxes_list(table, &arena, &count);
    for (size_t i = 0; i < count; i++) {
        pd_auto(sandbox) sandbox *entry = borrow_if_free(table, listed[i]->sandbox_id);
        vm_usage usage;
        if (!entry || vm_read_usage(guest_vm(entry->guest), &usage, NULL) < 0)
            continue;
        if (entry->record->n_volume_mounts > 0)
            usage.network_bytes += volumes_traffic(entry->guest);
        PD_LOCK(&table->monitor);
        activity_sample(&entry->activity, &usage, pd_monotonic_ms());
    }
}
