#include "services/governor/egress/table.h"

#include <stdlib.h>
#include <string.h>

#include "common/db/array.h"
#include "common/message/message.h"
#include "common/message/time.h"

/* A page ends early at this size, so that it fits in a message. */
#define MAX_PAGE_BYTES (3 * PD_MIB)

/* Far above real traffic, and low enough that no sum overflows, whatever a host reports. */
#define MAX_ENTRY_TRAFFIC (UINT64_C(1) << 48)
#define MAX_TOTAL_TRAFFIC (INT64_C(1) << 62)

/* Writers that lock tenants in one order cannot deadlock. */
static int by_tenant_and_time(const void *left, const void *right)
{
    const struct egress_record *a = left, *b = right;
    int order = strcmp(a->tenant_id, b->tenant_id);
    int64_t a_us = pd_timestamp_us(a->entry->time), b_us = pd_timestamp_us(b->entry->time);
    return order ? order : (a_us > b_us) - (a_us < b_us);
}

static pd_db_value encoded(const Paddock__V1__EgressLogEntry *entry, pd_arena *arena)
{
    uint8_t *bytes = pd_arena_alloc(arena, protobuf_c_message_get_packed_size(&entry->base));
    return pd_db_bytes(bytes, protobuf_c_message_pack(&entry->base, bytes));
}

static int insert_for_tenant(pd_db_transaction *transaction, const struct egress_record *records,
                             size_t count, int64_t now_us, pd_error *err)
{
    enum { TIME, SANDBOX, VERDICT, ENTRY, COLUMNS };
    pd_autoarena pd_arena arena = {0};
    pd_db_value *columns[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        columns[i] = pd_arena_array(&arena, count, sizeof(pd_db_value));
    uint64_t sent = 0, received = 0;
    for (size_t i = 0; i < count; i++) {
        const Paddock__V1__EgressLogEntry *entry = records[i].entry;
        sent += PD_MIN(entry->sent_bytes, MAX_ENTRY_TRAFFIC);
        received += PD_MIN(entry->received_bytes, MAX_ENTRY_TRAFFIC);
        columns[TIME][i] = pd_db_time(pd_timestamp_us(entry->time));
        columns[SANDBOX][i] = pd_db_text(entry->sandbox_id);
        columns[VERDICT][i] = pd_db_int(entry->verdict);
        columns[ENTRY][i] = encoded(entry, &arena);
    }
    return pd_db_query(
        transaction,
        PD_SQL("WITH head AS ("
               " INSERT INTO egress_tenants AS t (tenant_id, last_position, sent_bytes,"
               " received_bytes) VALUES ($1, $2, $8, $9)"
               " ON CONFLICT (tenant_id) DO UPDATE SET last_position = t.last_position + $2,"
               " sent_bytes = least(t.sent_bytes + $8, $10),"
               " received_bytes = least(t.received_bytes + $9, $10)"
               " WHERE NOT t.erased RETURNING last_position)"
               " INSERT INTO egress_log"
               " (tenant_id, position, arrive_time, start_time, sandbox_id, verdict, entry)"
               " SELECT $1, last_position - $2 + number, $3, start_time, sandbox_id, verdict, entry"
               " FROM head, unnest($4, $5, $6, $7) WITH ORDINALITY"
               " AS given (start_time, sandbox_id, verdict, entry, number)",
               pd_db_text(records->tenant_id), pd_db_int((int64_t)count), pd_db_time(now_us),
               pd_db_array(columns[TIME], count, &arena),
               pd_db_array(columns[SANDBOX], count, &arena),
               pd_db_array(columns[VERDICT], count, &arena),
               pd_db_array(columns[ENTRY], count, &arena), pd_db_int((int64_t)sent),
               pd_db_int((int64_t)received), pd_db_int(MAX_TOTAL_TRAFFIC)),
        NULL, NULL, err);
}

struct appending {
    const struct egress_batch *batch;
    int64_t now_us;
};

static int append(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct appending *work = user;
    const struct egress_batch *batch = work->batch;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows first_time;
    if (pd_db_query(transaction,
                    PD_SQL("INSERT INTO egress_batches VALUES ($1, $2, $3)"
                           " ON CONFLICT DO NOTHING RETURNING true",
                           pd_db_text(batch->host_id), pd_db_text(batch->id),
                           pd_db_time(work->now_us)),
                    &arena, &first_time, err) < 0)
        return -1;
    const struct egress_record *records = batch->records;
    for (size_t start = 0, end = 0; first_time.count && start < batch->count; start = end) {
        while (end < batch->count && strcmp(records[end].tenant_id, records[start].tenant_id) == 0)
            end++;
        if (insert_for_tenant(transaction, records + start, end - start, work->now_us, err) < 0)
            return -1;
    }
    return 0;
}

int egress_table_append(pd_db *db, const struct egress_batch *batch, int64_t now_us, pd_error *err)
{
    if (batch->count == 0)
        return 0;
    qsort(batch->records, batch->count, sizeof *batch->records, by_tenant_and_time);
    return pd_db_transact(db, append, &(struct appending){batch, now_us}, err);
}

/* The position up to which every entry has been committed. 0 for a log that is being erased. */
static int read_head(pd_db *db, const char *tenant_id, int64_t *head, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT last_position FROM egress_tenants"
                         " WHERE tenant_id = $1 AND NOT erased",
                         pd_db_text(tenant_id)),
                  &arena, &rows, err) < 0)
        return -1;
    *head = rows.count ? pd_db_next_int(&rows) : 0;
    return 0;
}

/* Each index gets a statement of its own, since one plan serves all uses of a statement. */
#define SELECT_PAGE(sandbox, direction)                                                            \
    "SELECT position, entry FROM egress_log WHERE tenant_id = $1 AND " sandbox                     \
    " AND position > $3 AND position <= $4 AND $5 IN (0, verdict)"                                 \
    " AND ($6 IS NULL OR start_time >= $6) ORDER BY position " direction " LIMIT $7"

static int select_page(pd_db *db, const struct egress_query *query, int64_t head, pd_arena *arena,
                       pd_db_rows *rows, pd_error *err)
{
    static const char *const statements[2][2] = {
        {SELECT_PAGE("$2 = ''", "ASC"), SELECT_PAGE("$2 = ''", "DESC")},
        {SELECT_PAGE("sandbox_id = $2", "ASC"), SELECT_PAGE("sandbox_id = $2", "DESC")},
    };
    int64_t above = query->newest_first ? 0 : query->after;
    int64_t up_to = query->newest_first && query->after ? PD_MIN(head, query->after - 1) : head;
    return pd_db_run(db,
                     PD_SQL(statements[query->sandbox_id[0] != '\0'][query->newest_first],
                            pd_db_text(query->tenant_id), pd_db_text(query->sandbox_id),
                            pd_db_int(above), pd_db_int(up_to), pd_db_int(query->verdict),
                            pd_db_time(query->min_time_us), pd_db_int((int64_t)query->size + 1)),
                     arena, rows, err);
}

int egress_table_read(pd_db *db, const struct egress_query *query, struct egress_page *page,
                      pd_arena *arena, pd_error *err)
{
    int64_t head;
    pd_db_rows rows;
    if (read_head(db, query->tenant_id, &head, err) < 0 ||
        select_page(db, query, head, arena, &rows, err) < 0)
        return -1;
    *page = (struct egress_page){.entries = pd_arena_array(arena, rows.count, sizeof(void *))};
    size_t wanted = PD_MIN(rows.count, query->size);
    for (size_t bytes = 0, length; page->count < wanted && bytes < MAX_PAGE_BYTES; page->count++) {
        page->reached = pd_db_next_int(&rows);
        const void *entry = pd_db_next_bytes(&rows, &length);
        if (pd_message_decode(&paddock__v1__egress_log_entry__descriptor, entry, length, arena,
                              &page->entries[page->count], NULL) < 0)
            return pd_fail(err, PD_DATA_LOSS, "entry %jd of the egress log is damaged",
                           (intmax_t)page->reached);
        bytes += length;
    }
    page->has_more = page->count < rows.count;
    if (!page->has_more)
        page->reached = PD_MAX(head, query->after);
    return 0;
}

int egress_table_totals(pd_db *db, char *const *tenant_ids, size_t count, uint64_t *sent_bytes,
                        uint64_t *received_bytes, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows = {0};
    if (count > 0 &&
        pd_db_run(db,
                  PD_SQL("SELECT sent_bytes, received_bytes"
                         " FROM unnest($1) WITH ORDINALITY AS asked (tenant_id, number)"
                         " LEFT JOIN egress_tenants USING (tenant_id) ORDER BY number",
                         pd_db_texts(tenant_ids, count, &arena)),
                  &arena, &rows, err) < 0)
        return -1;
    for (size_t i = 0; i < rows.count; i++) {
        sent_bytes[i] = (uint64_t)pd_db_next_int(&rows);
        received_bytes[i] = (uint64_t)pd_db_next_int(&rows);
    }
    return 0;
}
