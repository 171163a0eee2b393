#include "common/message/sandbox_log.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/text.h"
#include "common/message/message.h"
#include "common/message/time.h"

enum { MAX_FIELDS = 8, MAX_FIELD_BYTES = 64, MAX_VCPUS = 1024 };
#define MAX_METRIC_BYTES (UINT64_C(1) << 50)
#define MAX_METRIC_DURATION_MS (INT64_C(24) * 3600 * 1000)

static char *fit(const char *text, size_t limit, pd_arena *arena)
{
    char *copy = pd_arena_copy(arena, text, strnlen(text, limit));
    pd_utf8_repair(copy);
    return copy;
}

pd_log_entry *pd_log_entry_new(pd_arena *arena, Paddock__V1__SandboxLogSource source,
                               Paddock__V1__SandboxLogLevel level, const char *event,
                               const char *message)
{
    pd_log_entry *entry = pd_message_new(arena, &paddock__v1__sandbox_log_entry__descriptor);
    entry->source = source;
    entry->level = level;
    entry->message = fit(message, PD_MAX_LOG_MESSAGE, arena);
    pd_log_entry_put(entry, "event", event, arena);
    return entry;
}

void pd_log_entry_put(pd_log_entry *entry, const char *key, const char *value, pd_arena *arena)
{
    pd_message_put(&entry->base, "fields", key, fit(value, MAX_FIELD_BYTES, arena), arena);
}

void pd_log_entry_put_number(pd_log_entry *entry, const char *key, int64_t value, pd_arena *arena)
{
    pd_log_entry_put(entry, key, pd_arena_format(arena, "%" PRId64, value), arena);
}

bool pd_log_entry_suits_guest(const pd_log_entry *entry)
{
    if (entry->source < PD_LOG_ENTRY_SOURCE(COMMAND) ||
        entry->source > PD_LOG_ENTRY_SOURCE(KERNEL) || entry->level < PD_LOG_ENTRY_LEVEL(DEBUG) ||
        entry->level > PD_LOG_ENTRY_LEVEL(ERROR) || strlen(entry->message) > PD_MAX_LOG_MESSAGE ||
        entry->n_fields > MAX_FIELDS || entry->base.n_unknown_fields > 0)
        return false;
    for (size_t i = 0; i < entry->n_fields; i++)
        if (strlen(entry->fields[i]->key) > MAX_FIELD_BYTES ||
            strlen(entry->fields[i]->value) > MAX_FIELD_BYTES ||
            entry->fields[i]->base.n_unknown_fields > 0)
            return false;
    return true;
}

bool pd_metrics_are_sane(const Paddock__V1__SandboxMetrics *metrics)
{
    uint64_t all_bytes =
        metrics->memory_used_bytes | metrics->memory_cache_bytes | metrics->memory_total_bytes |
        metrics->disk_used_bytes | metrics->disk_total_bytes | metrics->disk_read_bytes |
        metrics->disk_written_bytes | metrics->network_received_bytes | metrics->network_sent_bytes;
    int64_t duration_ms = pd_duration_ms(metrics->duration);
    return all_bytes < MAX_METRIC_BYTES && metrics->vcpus <= MAX_VCPUS &&
           metrics->cpu_percent >= 0 && metrics->cpu_percent <= 100 && duration_ms > 0 &&
           duration_ms <= MAX_METRIC_DURATION_MS && metrics->base.n_unknown_fields == 0;
}
