#include "common/db/array.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/governor/audit/append.h"
#include "services/governor/monitoring/lifecycle.h"
#include "services/governor/monitoring/records.h"

#define STATE(name) PADDOCK__V1__SANDBOX_STATE__SANDBOX_STATE_##name
/* A VM runs on for a moment after the scheduler has ended it, and clocks differ. */
#define LEAVE_GRACE_US (INT64_C(60) * 1000000)

static pd_db_value without_message(const pd_log_entry *entry, pd_arena *arena)
{
    pd_log_entry rest = *entry;
    rest.message = "";
    uint8_t *bytes = pd_arena_alloc(arena, protobuf_c_message_get_packed_size(&rest.base));
    return pd_db_bytes(bytes, protobuf_c_message_pack(&rest.base, bytes));
}

/* The oldest make room. */
static void queue_entries(pd_db_transaction *transaction, const struct records *records,
                          const char *sandbox_id, pd_log_entry *const *entries, size_t count)
{
    enum { TIME, LEVEL, SOURCE, MESSAGE, REST, COLUMNS };
    pd_autoarena pd_arena arena = {0};
    pd_db_value *cells[COLUMNS], arrays[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        cells[i] = pd_arena_array(&arena, count, sizeof(pd_db_value));
    for (size_t i = 0; i < count; i++) {
        cells[TIME][i] = pd_db_time(pd_timestamp_us(entries[i]->time));
        cells[LEVEL][i] = pd_db_int(entries[i]->level);
        cells[SOURCE][i] = pd_db_int(entries[i]->source);
        cells[MESSAGE][i] = pd_db_text(entries[i]->message);
        cells[REST][i] = without_message(entries[i], &arena);
    }
    for (size_t i = 0; i < COLUMNS; i++)
        arrays[i] = pd_db_array(cells[i], count, &arena);
    pd_db_queue(
        transaction,
        PD_SQL("WITH head AS (UPDATE monitored_sandboxes SET last_entry = last_entry + $2"
               "  WHERE sandbox_id = $1 AND NOT erased RETURNING last_entry),"
               " trimmed AS (DELETE FROM sandbox_log WHERE sandbox_id = $1"
               "  AND position <= (SELECT last_entry - $3 FROM head))"
               " INSERT INTO sandbox_log"
               " SELECT $1, last_entry - $2 + number, time, level, source, message, rest"
               " FROM head, unnest($4, $5, $6, $7, $8) WITH ORDINALITY"
               " AS given (time, level, source, message, rest, number) WHERE number > $2 - $3",
               pd_db_text(sandbox_id), pd_db_int((int64_t)count),
               pd_db_int((int64_t)records->keep.max_entries), arrays[TIME], arrays[LEVEL],
               arrays[SOURCE], arrays[MESSAGE], arrays[REST]));
}

static pd_db_value amount(uint64_t number)
{
    return pd_db_int((int64_t)number);
}

static void queue_sample(pd_db_transaction *transaction, const struct records *records,
                         const char *sandbox_id, const sample *given)
{
    pd_db_queue(transaction,
                PD_SQL("WITH head AS (UPDATE monitored_sandboxes SET last_sample = last_sample + 1"
                       "  WHERE sandbox_id = $1 AND NOT erased RETURNING last_sample),"
                       " trimmed AS (DELETE FROM sandbox_samples WHERE sandbox_id = $1"
                       "  AND position <= (SELECT last_sample - $2 FROM head))"
                       " INSERT INTO sandbox_samples SELECT $1, last_sample,"
                       " $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15 FROM head",
                       pd_db_text(sandbox_id), amount(records->keep.max_samples),
                       pd_db_time(pd_timestamp_us(given->time)),
                       pd_db_int(pd_duration_ms(given->duration)), amount(given->vcpus),
                       pd_db_int((int64_t)(given->cpu_percent * 10000)),
                       amount(given->memory_used_bytes), amount(given->memory_cache_bytes),
                       amount(given->memory_total_bytes), amount(given->disk_used_bytes),
                       amount(given->disk_total_bytes), amount(given->disk_read_bytes),
                       amount(given->disk_written_bytes), amount(given->network_received_bytes),
                       amount(given->network_sent_bytes)));
}

/* Makes the sandbox's row, unless its tenant is erased, and locks it. `owner` may be NULL. */
static void queue_sandbox(pd_db_transaction *transaction, const char *tenant_id,
                          const char *sandbox_id, const char *owner, int64_t now_us, bool deleted)
{
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO monitored_sandboxes AS s"
                       " (sandbox_id, tenant_id, last_entry, update_time, delete_time, owner)"
                       " SELECT $1, $2, $3, $4, $5, $6 WHERE NOT EXISTS"
                       "  (SELECT FROM monitor_erased_tenants WHERE tenant_id = $2)"
                       " ON CONFLICT (sandbox_id) DO UPDATE"
                       " SET update_time = $4, delete_time = coalesce(s.delete_time, $5),"
                       "  owner = coalesce(s.owner, $6)",
                       pd_db_text(sandbox_id), pd_db_text(tenant_id), pd_db_int(now_us),
                       pd_db_time(now_us), pd_db_time(deleted ? now_us : 0), pd_db_text(owner)));
}

/* It leaves every other host at `time_us`. `host_id` is "" for none. */
static void queue_placement(pd_db_transaction *transaction, const char *sandbox_id,
                            const char *host_id, int64_t time_us)
{
    pd_db_queue(transaction,
                PD_SQL("WITH others AS (UPDATE monitor_hosts SET leave_time = $3"
                       "  WHERE sandbox_id = $1 AND host_id <> $2 AND leave_time IS NULL)"
                       " INSERT INTO monitor_hosts SELECT sandbox_id, $2 FROM monitored_sandboxes"
                       " WHERE sandbox_id = $1 AND $2 <> ''"
                       " ON CONFLICT (sandbox_id, host_id) DO UPDATE SET leave_time = NULL",
                       pd_db_text(sandbox_id), pd_db_text(host_id), pd_db_time(time_us)));
}

int records_event_position(const struct records *records, int64_t *position, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(records->db, PD_SQL_PLAIN("SELECT position FROM monitor_cursor"), &arena, &rows,
                  err) < 0)
        return -1;
    *position = pd_db_next_int(&rows);
    return 0;
}

struct writing {
    const struct records *records;
    int64_t now_us;
    int64_t position;
    const event_batch *events;
    const char *tenant_id, *sandbox_id, *host_id;
    const sandbox_report *report;
    bool placed;
};

static void queue_event(pd_db_transaction *transaction, const struct writing *work,
                        const Paddock__Internal__V1__ReadEventsResponse__Item *item)
{
    pd_autoarena pd_arena arena = {0};
    const Paddock__V1__Sandbox *sandbox = item->event->sandbox;
    bool hosted = sandbox->state == STATE(STARTING) || sandbox->state == STATE(RUNNING);
    queue_sandbox(transaction, item->tenant_id, sandbox->id, sandbox->owner, work->now_us,
                  sandbox->state == STATE(DELETED));
    queue_placement(transaction, sandbox->id, hosted ? sandbox->host_id : "",
                    pd_timestamp_us(item->event->time));
    pd_log_entry *entry = lifecycle_entry(item->event, &arena);
    if (item->purged)
        records_queue_erasure(transaction, sandbox->id);
    else
        queue_entries(transaction, work->records, sandbox->id, &entry, 1);
}

static int add_events(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct writing *work = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows moved;
    if (pd_db_query(transaction,
                    PD_SQL("UPDATE monitor_cursor SET position = $2 WHERE position = $1"
                           " RETURNING true",
                           pd_db_int(work->position), pd_db_int(work->events->position)),
                    &arena, &moved, err) < 0)
        return -1;
    size_t count = moved.count ? work->events->n_items : 0;
    struct audit_entry *entries = pd_arena_array(&arena, count, sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        const Paddock__Internal__V1__ReadEventsResponse__Item *item = work->events->items[i];
        queue_event(transaction, work, item);
        entries[i] = (struct audit_entry){item->tenant_id, lifecycle_event(item->event, &arena)};
    }
    return audit_append_all(transaction, entries, count, work->now_us, err);
}

int records_add_events(const struct records *records, int64_t position, const event_batch *batch,
                       int64_t now_us, pd_error *err)
{
    if (batch->position == position)
        return 0;
    return pd_db_transact(records->db, add_events,
                          &(struct writing){records, now_us, position, batch}, err);
}

static int place(pd_db_transaction *transaction, void *user, pd_error *err)
{
    (void)err;
    const struct writing *work = user;
    queue_sandbox(transaction, work->tenant_id, work->sandbox_id, NULL, work->now_us, false);
    queue_placement(transaction, work->sandbox_id, work->host_id, work->now_us);
    return 0;
}

int records_place(const struct records *records, const char *tenant_id, const char *sandbox_id,
                  const char *host_id, int64_t now_us, pd_error *err)
{
    struct writing work = {records, now_us, .tenant_id = tenant_id, .sandbox_id = sandbox_id,
                           .host_id = host_id};
    return pd_db_transact(records->db, place, &work, err);
}

static int64_t latest_time(const sandbox_report *report)
{
    int64_t latest = 0;
    for (size_t i = 0; i < report->n_entries; i++)
        latest = PD_MAX(latest, pd_timestamp_us(report->entries[i]->time));
    for (size_t i = 0; i < report->n_metrics; i++)
        latest = PD_MAX(latest, pd_timestamp_us(report->metrics[i]->time));
    return latest;
}

static int add_report(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct writing *work = user;
    const sandbox_report *report = work->report;
    pd_db_value sandbox = pd_db_text(report->sandbox_id), host = pd_db_text(work->host_id);
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    pd_db_commit_lazily(transaction);
    pd_db_queue(
        transaction,
        PD_SQL("SELECT FROM monitored_sandboxes WHERE sandbox_id = $1 FOR UPDATE", sandbox));
    if (pd_db_query(transaction,
                    PD_SQL("SELECT last_report FROM monitor_hosts WHERE sandbox_id = $1"
                           " AND host_id = $2 AND (leave_time IS NULL OR leave_time >= $3)",
                           sandbox, host, pd_db_time(latest_time(report) - LEAVE_GRACE_US)),
                    &arena, &rows, err) < 0)
        return -1;
    work->placed = rows.count > 0;
    if (!work->placed || pd_db_next_int(&rows) >= report->number)
        return 0;
    pd_db_queue(transaction,
                PD_SQL("WITH heard AS (UPDATE monitored_sandboxes SET update_time = $4"
                       "  WHERE sandbox_id = $1) UPDATE monitor_hosts SET last_report = $3"
                       " WHERE sandbox_id = $1 AND host_id = $2",
                       sandbox, host, pd_db_int(report->number), pd_db_time(work->now_us)));
    if (report->n_entries)
        queue_entries(transaction, work->records, report->sandbox_id, report->entries,
                      report->n_entries);
    for (size_t i = 0; i < report->n_metrics; i++)
        queue_sample(transaction, work->records, report->sandbox_id, report->metrics[i]);
    return 0;
}

int records_add_report(const struct records *records, const char *host_id,
                       const sandbox_report *report, int64_t now_us, bool *placed, pd_error *err)
{
    struct writing work = {records, now_us, .host_id = host_id, .report = report};
    int result = pd_db_transact(records->db, add_report, &work, err);
    *placed = work.placed;
    return result;
}
