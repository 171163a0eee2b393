/* Sandboxes' logs and samples in Postgres: writing, reading and removing them. */
#pragma once

#include <stdatomic.h>

#include "common/db/db.h"
#include "common/message/sandbox_log.h"
#include "paddock/internal/v1/monitor.pb-c.h"

typedef Paddock__V1__SandboxMetrics sample;
typedef Paddock__Internal__V1__SandboxReport sandbox_report;
typedef Paddock__Internal__V1__ReadEventsResponse event_batch;

struct monitor_retention {
    int64_t max_age_ms;
    uint64_t max_entries; /* for each sandbox, as the next is */
    uint64_t max_samples;
    uint64_t max_deleted_sandboxes; /* for each tenant */
};

struct records {
    pd_db *db;
    struct monitor_retention keep;
};

/* writing.c */

int records_event_position(const struct records *records, int64_t *position, pd_error *err);

/* Logs the events that came after `position`, and notes where their sandboxes are. It does nothing
 * if another has gone on from there meanwhile. */
int records_add_events(const struct records *records, int64_t position, const event_batch *batch,
                       int64_t now_us, pd_error *err);

/* Notes that a sandbox is on a host now, ahead of the event that says so. */
int records_place(const struct records *records, const char *tenant_id, const char *sandbox_id,
                  const char *host_id, int64_t now_us, pd_error *err);

/* Clears `*placed`, and stores nothing, unless the sandbox was on that host at the report's time.
 */
int records_add_report(const struct records *records, const char *host_id,
                       const sandbox_report *report, int64_t now_us, bool *placed, pd_error *err);

/* reading.c */

struct monitored {
    const char *tenant_id; /* NULL if nothing is known of the sandbox */
    const char *owner;     /* NULL if no event has told it yet */
    int64_t last_entry;    /* all up to this position have been committed */
    int64_t delete_us;     /* or 0 */
};

int records_find(const struct records *records, const char *sandbox_id, struct monitored *found,
                 pd_arena *arena, pd_error *err);

struct log_page {
    size_t size;
    int64_t above, up_to; /* the positions to look at */
    /* Results. */
    pd_log_entry **entries;
    size_t count;
    bool has_more;
    int64_t reached; /* the last entry's position */
};

int records_read_log(const struct records *records,
                     const Paddock__V1__ListSandboxLogRequest *filter, struct log_page *page,
                     pd_arena *arena, pd_error *err);

#define MAX_LISTED_SAMPLES 1000

sample **records_read_samples(const struct records *records,
                              const Paddock__V1__ListSandboxMetricsRequest *filter, size_t *count,
                              pd_arena *arena, pd_error *err);

/* Fills `response` for those of the sandboxes that are the tenant's. */
int records_read_latest(const struct records *records, const char *tenant_id,
                        const Paddock__V1__BatchGetSandboxMetricsRequest *request,
                        Paddock__V1__BatchGetSandboxMetricsResponse *response, pd_arena *arena,
                        pd_error *err);

/* removal.c */

/* Applies the limits on age and on deleted sandboxes. It ends early once `*stop` is set. */
int records_trim(const struct records *records, int64_t now_us, const atomic_bool *stop,
                 pd_error *err);

/* Queues the erasure of a sandbox that has its row. */
void records_queue_erasure(pd_db_transaction *transaction, const char *sandbox_id);
int records_erase_sandbox(const struct records *records, const char *tenant_id,
                          const char *sandbox_id, int64_t now_us, pd_error *err);
int records_erase_tenant(const struct records *records, const char *tenant_id, pd_error *err);
