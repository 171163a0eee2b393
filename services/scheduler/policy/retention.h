/* When a sandbox takes rolling snapshots, and which of its history it keeps. */
#pragma once

#include "services/scheduler/policy/snapshot.h"

#define MAX_TIERS 8
#define MAX_KEPT_PER_TIER 1000
#define MAX_KEEP_DAYS 365

struct retention {
    struct tier {
        int64_t interval;
        int64_t keep_for;
    } tiers[MAX_TIERS];
    size_t tier_count;
    uint64_t max_bytes;
};

/* "1m:1h,1h:1d". */
int retention_parse_tiers(const char *text, struct retention *retention, pd_error *err);

/* Both take NULL for a sandbox that did not choose. */
int retention_check(const Paddock__V1__Retention *chosen, pd_error *err);
struct retention retention_of(const Paddock__V1__Retention *chosen,
                              const struct retention *defaults);

bool retention_is_due(const struct retention *retention, int64_t last_time, int64_t now);

/* Sets `keep` for each snapshot of a sandbox's history, which is oldest first and has no manual
 * ones. Returns the next time at which the answer may change by age alone, or 0.
 *
 * Each tier cuts time into intervals, counted from the Unix epoch, and keeps the last snapshot in
 * each until that is `keep_for` old. One that was asked for, by a pause, a fork, a rollback or a
 * command, is also kept for the shortest `keep_for`. Then the oldest go until the rest fit in
 * `max_bytes`, which spares the newest. Until the sandbox is deleted, nothing takes its newest
 * snapshot or the one that it is paused in.
 *
 * What a snapshot between two kept ones had added mostly lives on in the later one, so this adds
 * it to that one's `inherited_bytes`, up to the size of its memory and disk. */
int64_t retention_select(const struct retention *retention, const struct sandbox *sandbox,
                         struct snapshot_list history, int64_t now, bool *keep);
