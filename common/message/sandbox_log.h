/* Entries of a sandbox's log, and their limits, for all who write them. */
#pragma once

#include "common/base/arena.h"
#include "paddock/v1/monitoring.pb-c.h"

#define PD_LOG_ENTRY_LEVEL(name) PADDOCK__V1__SANDBOX_LOG_LEVEL__SANDBOX_LOG_LEVEL_##name
#define PD_LOG_ENTRY_SOURCE(name) PADDOCK__V1__SANDBOX_LOG_SOURCE__SANDBOX_LOG_SOURCE_##name

#define PD_MAX_LOG_MESSAGE 2048
/* In one message from a guest. */
#define PD_MAX_GUEST_LOG_ENTRIES 64

typedef Paddock__V1__SandboxLogEntry pd_log_entry;

/* Copies `message`, cut to size and made valid UTF-8. `event` becomes the field of that name. */
pd_log_entry *pd_log_entry_new(pd_arena *arena, Paddock__V1__SandboxLogSource source,
                               Paddock__V1__SandboxLogLevel level, const char *event,
                               const char *message);

/* Both add a field. */
void pd_log_entry_put(pd_log_entry *entry, const char *key, const char *value, pd_arena *arena);
void pd_log_entry_put_number(pd_log_entry *entry, const char *key, int64_t value, pd_arena *arena);

/* Whether it is within the limits, and of a source that a guest may speak for. */
bool pd_log_entry_suits_guest(const pd_log_entry *entry);

/* Whether its numbers are possible, and small enough to be added up. */
bool pd_metrics_are_sane(const Paddock__V1__SandboxMetrics *metrics);
