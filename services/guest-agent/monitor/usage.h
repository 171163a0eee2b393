/* What the guest uses, by its kernel's counters. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/monitoring.pb-c.h"

/* Totals since the boot. */
struct usage {
    int64_t time_ms;
    uint64_t busy_ticks, idle_ticks;
    uint64_t read_bytes, written_bytes;
    uint64_t received_bytes, sent_bytes;
};

/* What cannot be read counts as 0. Neither call waits for the disk. */
struct usage usage_read(void);

/* The sample from `*last` until now, which becomes `*last`. */
Paddock__V1__SandboxMetrics *usage_sample(struct usage *last, pd_arena *arena);
