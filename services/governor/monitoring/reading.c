#include "common/db/array.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/governor/monitoring/records.h"

int records_find(const struct records *records, const char *sandbox_id, struct monitored *found,
                 pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    *found = (struct monitored){0};
    if (pd_db_run(records->db,
                  PD_SQL("SELECT tenant_id, owner, last_entry, delete_time FROM monitored_sandboxes"
                         " WHERE sandbox_id = $1",
                         pd_db_text(sandbox_id)),
                  arena, &rows, err) < 0)
        return -1;
    if (rows.count) {
        found->tenant_id = pd_db_next_text(&rows);
        found->owner = pd_db_next_text(&rows);
        found->last_entry = pd_db_next_int(&rows);
        found->delete_us = pd_db_next_time(&rows);
    }
    return 0;
}

/* pd_db_time takes 0 for no time at all, which the epoch itself is not. */
static pd_db_value bound(const Google__Protobuf__Timestamp *time)
{
    return pd_db_time(time ? PD_MAX(pd_timestamp_us(time), 1) : 0);
}

#define WITHIN_TIMES " AND ($2 IS NULL OR time >= $2) AND ($3 IS NULL OR time <= $3)"

#define SELECT_LOG(direction)                                                                      \
    "SELECT position, message, rest FROM sandbox_log WHERE sandbox_id = $1" WITHIN_TIMES           \
    " AND position > $4 AND position <= $5 AND level >= $6 AND $7 & (1 << source) <> 0"            \
    " AND strpos(message, $8) > 0 ORDER BY position " direction " LIMIT $9"

int records_read_log(const struct records *records,
                     const Paddock__V1__ListSandboxLogRequest *filter, struct log_page *page,
                     pd_arena *arena, pd_error *err)
{
    int64_t sources = filter->n_sources ? 0 : -1;
    for (size_t i = 0; i < filter->n_sources; i++)
        sources |= INT64_C(1) << filter->sources[i];
    pd_db_rows rows;
    if (pd_db_run(records->db,
                  PD_SQL(filter->newest_first ? SELECT_LOG("DESC") : SELECT_LOG("ASC"),
                         pd_db_text(filter->sandbox_id), bound(filter->start_time),
                         bound(filter->end_time), pd_db_int(page->above), pd_db_int(page->up_to),
                         pd_db_int(filter->min_level), pd_db_int(sources),
                         pd_db_text(filter->contains), pd_db_int((int64_t)page->size + 1)),
                  arena, &rows, err) < 0)
        return -1;
    page->count = PD_MIN(rows.count, page->size);
    page->has_more = page->count < rows.count;
    page->entries = pd_arena_array(arena, page->count, sizeof *page->entries);
    for (size_t i = 0, length; i < page->count; i++) {
        page->reached = pd_db_next_int(&rows);
        char *message = pd_db_next_text(&rows);
        const void *rest = pd_db_next_bytes(&rows, &length);
        if (pd_message_decode(&paddock__v1__sandbox_log_entry__descriptor, rest, length, arena,
                              &page->entries[i], NULL) < 0)
            return pd_fail(err, PD_DATA_LOSS, "entry %jd of the sandbox's log is damaged",
                           (intmax_t)page->reached);
        page->entries[i]->message = message;
    }
    return 0;
}

static sample *next_sample(pd_db_rows *rows, pd_arena *arena)
{
    sample *read = pd_message_new(arena, &paddock__v1__sandbox_metrics__descriptor);
    read->time = pd_timestamp_new(arena, pd_db_next_time(rows));
    read->duration = pd_duration_new(arena, pd_db_next_int(rows));
    read->vcpus = (uint32_t)pd_db_next_int(rows);
    read->cpu_percent = (double)pd_db_next_int(rows) / 10000;
    uint64_t *amounts[] = {
        &read->memory_used_bytes,  &read->memory_cache_bytes,     &read->memory_total_bytes,
        &read->disk_used_bytes,    &read->disk_total_bytes,       &read->disk_read_bytes,
        &read->disk_written_bytes, &read->network_received_bytes, &read->network_sent_bytes,
    };
    for (size_t i = 0; i < PD_COUNT(amounts); i++)
        *amounts[i] = (uint64_t)pd_db_next_int(rows);
    return read;
}

#define SUM(column) "least(sum(" column "), 9e18)::bigint"

/* Spans are aligned to the epoch, so that they stay the same from one call to the next. */
sample **records_read_samples(const struct records *records,
                              const Paddock__V1__ListSandboxMetricsRequest *filter, size_t *count,
                              pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(
            records->db,
            PD_SQL(
                "WITH chosen AS (SELECT *, (extract(epoch FROM time) * 1000000)::bigint AS us"
                "  FROM sandbox_samples WHERE sandbox_id = $1" WITHIN_TIMES "),"
                " span AS (SELECT greatest($4, 1, CASE WHEN count(*) > $5"
                "  THEN (max(us) - min(us)) / ($5 - 1) + 1 END) AS step FROM chosen)"
                " SELECT max(time), sum(duration_ms)::bigint, max(vcpus),"
                " (sum(cpu_millionths * duration_ms) / sum(duration_ms))::bigint,"
                " max(memory_used), max(memory_cache), max(memory_total),"
                " max(disk_used), max(disk_total), " SUM("disk_read") ", " SUM(
                    "disk_written") ", " SUM("network_received") ", " SUM("network_sent") " FROM "
                                                                                          "chosen, "
                                                                                          "span "
                                                                                          "GROUP "
                                                                                          "BY us / "
                                                                                          "step "
                                                                                          "ORDER "
                                                                                          "BY 1",
                pd_db_text(filter->sandbox_id), bound(filter->start_time), bound(filter->end_time),
                pd_db_int(pd_duration_ms(filter->step) * 1000), pd_db_int(MAX_LISTED_SAMPLES)),
            arena, &rows, err) < 0)
        return NULL;
    sample **samples = pd_arena_array(arena, rows.count, sizeof *samples);
    for (*count = 0; *count < rows.count; ++*count)
        samples[*count] = next_sample(&rows, arena);
    return samples;
}

int records_read_latest(const struct records *records, const char *tenant_id,
                        const Paddock__V1__BatchGetSandboxMetricsRequest *request,
                        Paddock__V1__BatchGetSandboxMetricsResponse *response, pd_arena *arena,
                        pd_error *err)
{
    size_t count = request->n_sandbox_ids;
    if (count == 0)
        return 0;
    pd_db_value *ids = pd_arena_array(arena, count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        ids[i] = pd_db_text(request->sandbox_ids[i]);
    pd_db_rows rows;
    if (pd_db_run(
            records->db,
            PD_SQL("SELECT sandbox_id, time, duration_ms, vcpus, cpu_millionths, memory_used,"
                   " memory_cache, memory_total, disk_used, disk_total, disk_read,"
                   " disk_written, network_received, network_sent"
                   " FROM monitored_sandboxes JOIN sandbox_samples USING (sandbox_id)"
                   " WHERE tenant_id = $1 AND sandbox_id = ANY ($2) AND position = last_sample",
                   pd_db_text(tenant_id), pd_db_array(ids, count, arena)),
            arena, &rows, err) < 0)
        return -1;
    response->metrics = pd_arena_array(arena, rows.count, sizeof *response->metrics);
    for (; response->n_metrics < rows.count; response->n_metrics++) {
        Paddock__V1__BatchGetSandboxMetricsResponse__MetricsEntry *pair = pd_message_new(
            arena, &paddock__v1__batch_get_sandbox_metrics_response__metrics_entry__descriptor);
        pair->key = pd_db_next_text(&rows);
        pair->value = next_sample(&rows, arena);
        response->metrics[response->n_metrics] = pair;
    }
    return 0;
}
