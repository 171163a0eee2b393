#include "services/scheduler/policy/retention.h"

#include <string.h>

#include "common/base/text.h"
#include "common/message/time.h"

#define MAX_KEEP_MS (MAX_KEEP_DAYS * (24 * US_PER_HOUR) / US_PER_MS)
/* A snapshot waits for a heartbeat. Without a head start, an interval would now and then get none.
 */
#define HEAD_START (2 * US_PER_SECOND)

static int add_tier(struct retention *retention, int64_t interval_ms, int64_t keep_ms,
                    pd_error *err)
{
    if (retention->tier_count == MAX_TIERS)
        return pd_fail(err, PD_INVALID_ARGUMENT, "a retention has at most %d tiers", MAX_TIERS);
    if (interval_ms < 1000 || keep_ms < interval_ms || keep_ms > MAX_KEEP_MS ||
        keep_ms / interval_ms > MAX_KEPT_PER_TIER)
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "a retention tier needs an interval of at least 1 s, and must keep for 1 to "
                       "%d intervals and at most %d days",
                       MAX_KEPT_PER_TIER, MAX_KEEP_DAYS);
    retention->tiers[retention->tier_count++] =
        (struct tier){interval_ms * US_PER_MS, keep_ms * US_PER_MS};
    return 0;
}

int retention_parse_tiers(const char *text, struct retention *retention, pd_error *err)
{
    pd_autofree char *copy = pd_strdup(text);
    retention->tier_count = 0;
    for (char *rest = copy, *tier; (tier = strtok_r(rest, ", ", &rest));) {
        const char *interval = strsep(&tier, ":");
        int64_t interval_ms, keep_ms;
        if (!tier)
            return pd_fail(err, PD_INVALID_ARGUMENT, "'%s' is not INTERVAL:KEEP_FOR", interval);
        if (pd_parse_duration(interval, &interval_ms, err) < 0 ||
            pd_parse_duration(tier, &keep_ms, err) < 0 ||
            add_tier(retention, interval_ms, keep_ms, err) < 0)
            return -1;
    }
    return retention->tier_count ? 0 : pd_fail(err, PD_INVALID_ARGUMENT, "it needs a tier");
}

static int overlay(const Paddock__V1__Retention *chosen, struct retention *retention, pd_error *err)
{
    if (!chosen)
        return 0;
    if (chosen->max_bytes)
        retention->max_bytes = chosen->max_bytes;
    if (chosen->n_tiers)
        retention->tier_count = 0;
    for (size_t i = 0; i < chosen->n_tiers; i++)
        if (add_tier(retention, pd_duration_ms(chosen->tiers[i]->interval),
                     pd_duration_ms(chosen->tiers[i]->keep_for), err) < 0)
            return -1;
    return 0;
}

int retention_check(const Paddock__V1__Retention *chosen, pd_error *err)
{
    return overlay(chosen, &(struct retention){0}, err);
}

struct retention retention_of(const Paddock__V1__Retention *chosen,
                              const struct retention *defaults)
{
    struct retention retention = *defaults;
    return overlay(chosen, &retention, NULL) == 0 ? retention : *defaults;
}

static struct tier shortest(const struct retention *retention)
{
    struct tier least = {INT64_MAX, INT64_MAX};
    for (size_t i = 0; i < retention->tier_count; i++) {
        least.interval = PD_MIN(least.interval, retention->tiers[i].interval);
        least.keep_for = PD_MIN(least.keep_for, retention->tiers[i].keep_for);
    }
    return least;
}

bool retention_is_due(const struct retention *retention, int64_t last_time, int64_t now)
{
    int64_t interval = shortest(retention).interval;
    return now - last_time >= interval - PD_MIN(HEAD_START, interval / 10);
}

/* `next` is the snapshot after it, or NULL. */
static int64_t expiry_of(const struct retention *retention, const struct snapshot *snapshot,
                         const struct snapshot *next)
{
    int64_t keep_for = snapshot->kind == SNAPSHOT_ROLLING ? 0 : shortest(retention).keep_for;
    for (size_t i = 0; i < retention->tier_count; i++) {
        const struct tier *tier = &retention->tiers[i];
        if (!next || next->create_time / tier->interval != snapshot->create_time / tier->interval)
            keep_for = PD_MAX(keep_for, tier->keep_for);
    }
    return snapshot->create_time + keep_for;
}

static bool is_needed(const struct sandbox *sandbox, struct snapshot_list history, size_t index)
{
    return (index + 1 == history.count && sandbox->state != SANDBOX_DELETED) ||
           pd_text_equal(history.items[index].id, sandbox->pause_snapshot_id);
}

static uint64_t charge_of(const struct snapshot *snapshot)
{
    return snapshot->stored_bytes + snapshot->inherited_bytes;
}

static void bequeath(struct snapshot_list history, const bool *keep)
{
    bool after_kept = false;
    uint64_t bytes = 0;
    for (size_t i = 0; i < history.count; i++) {
        struct snapshot *snapshot = &history.items[i];
        if (!keep[i]) {
            bytes += after_kept ? charge_of(snapshot) : 0;
            continue;
        }
        uint64_t whole = ((uint64_t)snapshot->shape.memory_mib + snapshot->shape.disk_mib) * PD_MIB;
        uint64_t room = whole - PD_MIN(whole, charge_of(snapshot));
        snapshot->inherited_bytes += PD_MIN(bytes, room);
        after_kept = true;
        bytes = 0;
    }
}

int64_t retention_select(const struct retention *retention, const struct sandbox *sandbox,
                         struct snapshot_list history, int64_t now, bool *keep)
{
    int64_t next_change = 0;
    for (size_t i = 0; i < history.count; i++) {
        const struct snapshot *snapshot = &history.items[i];
        int64_t expiry =
            expiry_of(retention, snapshot, i + 1 < history.count ? snapshot + 1 : NULL);
        keep[i] = now < expiry || is_needed(sandbox, history, i);
        if (now < expiry && (!next_change || expiry < next_change))
            next_change = expiry;
    }
    bequeath(history, keep);
    uint64_t bytes = 0;
    for (size_t i = history.count; i-- > 0;) {
        bytes += keep[i] ? charge_of(&history.items[i]) : 0;
        keep[i] &= bytes <= retention->max_bytes || i + 1 == history.count ||
                   is_needed(sandbox, history, i);
    }
    return next_change;
}
