#include "services/scheduler/store/usage.h"

#include <stdlib.h>

#include "common/db/array.h"
#include "common/message/message.h"
#include "common/message/time.h"

int usage_next_tenants(pd_db *db, const char *tenant_id, struct tenant_batch *batch,
                       pd_arena *arena, pd_error *err)
{
    /* The governor may have been away while a tenant's last traffic was to be read. */
    static const char sql[] =
        "SELECT tenant_id FROM meters WHERE tenant_id > $2 AND coalesce(tenant_id = $1, true) "
        "AND coalesce(delete_time > now() - interval '1 day', true) ORDER BY tenant_id LIMIT 1000";
    const char *after = batch->count ? batch->ids[batch->count - 1] : "";
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL(sql, pd_db_text(tenant_id), pd_db_text(after)), arena, &rows, err) < 0)
        return -1;
    *batch = (struct tenant_batch){pd_arena_array(arena, rows.count, sizeof *batch->ids)};
    while (batch->count < rows.count)
        batch->ids[batch->count++] = pd_db_next_text(&rows);
    return 0;
}

static int run_locked(pd_db_transaction *transaction, void *statement, pd_error *err)
{
    (void)err;
    pd_db_queue(transaction, PD_SQL_PLAIN("SELECT FROM lock_meters()"));
    pd_db_queue(transaction, *(pd_db_statement *)statement);
    return 0;
}

int usage_note_storage(pd_db *db, const struct tenant_batch *batch, const uint64_t *stored_bytes,
                       pd_error *err)
{
    static const char sql[] =
        "WITH moved AS (SELECT tenant_id, bytes - stored_bytes AS more "
        "    FROM unnest($1, $2) AS reading (tenant_id, bytes) JOIN meters USING (tenant_id) "
        "    WHERE bytes <> stored_bytes AND delete_time IS NULL), "
        "  noted AS (UPDATE meters SET stored_bytes = stored_bytes + more FROM moved "
        "    WHERE meters.tenant_id = moved.tenant_id) "
        "INSERT INTO usage_changes SELECT tenant_id, clock_timestamp(), 0, 0, 0, more FROM moved";
    pd_autoarena pd_arena arena = {0};
    return pd_db_transact(db, run_locked,
                          &PD_SQL(sql, pd_db_texts(batch->ids, batch->count, &arena),
                                  pd_db_numbers(stored_bytes, batch->count, &arena)),
                          err);
}

int usage_note_egress(pd_db *db, const struct tenant_batch *batch, const uint64_t *sent_bytes,
                      const uint64_t *received_bytes, pd_error *err)
{
    /* Another replica may have noted a later reading first. */
    static const char sql[] =
        "WITH moved AS (SELECT tenant_id, greatest(sent - sent_bytes, 0) AS sent, "
        "    greatest(received - received_bytes, 0) AS received "
        "    FROM unnest($1, $2, $3) AS reading (tenant_id, sent, received) "
        "    JOIN meters USING (tenant_id) WHERE sent > sent_bytes OR received > received_bytes), "
        "  noted AS (UPDATE meters SET sent_bytes = sent_bytes + sent, "
        "    received_bytes = received_bytes + received FROM moved "
        "    WHERE meters.tenant_id = moved.tenant_id) "
        "INSERT INTO usage_hours AS own (tenant_id, hour, sent_bytes, received_bytes) "
        "SELECT tenant_id, date_trunc('hour', now(), 'UTC'), sent, received FROM moved "
        "ON CONFLICT (tenant_id, hour) DO UPDATE "
        "SET sent_bytes = own.sent_bytes + excluded.sent_bytes, "
        "  received_bytes = own.received_bytes + excluded.received_bytes";
    pd_autoarena pd_arena arena = {0};
    return pd_db_transact(db, run_locked,
                          &PD_SQL(sql, pd_db_texts(batch->ids, batch->count, &arena),
                                  pd_db_numbers(sent_bytes, batch->count, &arena),
                                  pd_db_numbers(received_bytes, batch->count, &arena)),
                          err);
}

int usage_book(pd_db *db, const char *tenant_id, pd_error *err)
{
    return pd_db_run(db, PD_SQL("SELECT FROM book_usage($1, now())", pd_db_text(tenant_id)), NULL,
                     NULL, err);
}

static Paddock__V1__Usage *read_row(pd_db_rows *rows, pd_arena *arena)
{
    Paddock__V1__Usage *usage = pd_message_new(arena, &paddock__v1__usage__descriptor);
    usage->tenant_id = pd_db_next_text(rows);
    usage->tenant_name = pd_db_next_text(rows);
    usage->start_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    usage->end_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    usage->sandbox_seconds = strtod(pd_db_next_text(rows), NULL);
    usage->vcpu_seconds = strtod(pd_db_next_text(rows), NULL);
    usage->memory_mib_seconds = strtod(pd_db_next_text(rows), NULL);
    usage->storage_mib_seconds = strtod(pd_db_next_text(rows), NULL);
    usage->egress_sent_bytes = (uint64_t)pd_db_next_int(rows);
    usage->egress_received_bytes = (uint64_t)pd_db_next_int(rows);
    return usage;
}

/* Without a period, `first` is null, which greatest and least pass over. */
#define SELECT_USAGE(tenants)                                                                      \
    "SELECT tenant_id, tenant_name, greatest(first, $2) AS start, "                                \
    "  least((first AT TIME ZONE 'UTC' + ('1 ' || $4)::interval) AT TIME ZONE 'UTC', $3), "        \
    "  round(sum(sandbox_seconds), 3)::text, round(sum(vcpu_seconds), 3)::text, "                  \
    "  round(sum(memory_mib_seconds), 3)::text, "                                                  \
    "  round(sum(stored_byte_seconds) / 1048576, 3)::text, "                                       \
    "  sum(own.sent_bytes)::bigint, sum(own.received_bytes)::bigint "                              \
    "FROM usage_hours own JOIN meters USING (tenant_id), date_trunc($4, hour, 'UTC') AS first "    \
    "WHERE " tenants " AND hour >= greatest($2, $5) AND hour < $3 "                                \
    "AND (greatest(first, $2), tenant_id) > (coalesce($5, '-infinity'), $6) "                      \
    "GROUP BY first, tenant_id, tenant_name ORDER BY start, tenant_id LIMIT $7"

int usage_list(pd_db *db, const char *tenant_id, const struct usage_range *range,
               const pd_page *page, Paddock__V1__Usage ***items, size_t *count, pd_arena *arena,
               pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL(tenant_id ? SELECT_USAGE("tenant_id = $1") : SELECT_USAGE("$1 IS NULL"),
                         pd_db_text(tenant_id), pd_db_time(range->start_time),
                         pd_db_time(range->end_time), pd_db_text(range->period),
                         pd_db_time(page->after_time), pd_db_text(page->after_name),
                         pd_db_int((int64_t)page->size + 1)),
                  arena, &rows, err) < 0)
        return -1;
    *count = rows.count;
    *items = pd_arena_array(arena, rows.count, sizeof **items);
    for (size_t i = 0; i < rows.count; i++)
        (*items)[i] = read_row(&rows, arena);
    return 0;
}
