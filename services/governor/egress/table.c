#include "services/governor/egress/table.h"

#include <stdlib.h>
#include <string.h>

#include "common/db/array.h"
#include "common/message/enum.h"
#include "common/message/message.h"
#include "common/message/time.h"
#include "services/governor/audit/batch.h"
#include "services/governor/audit/removal.h"

enum { ADOPTION_STEP = 2000 };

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

const char *egress_outcome(Paddock__V1__Verdict verdict, pd_arena *arena)
{
    pd_enum_word word = pd_enum_word_of(&paddock__v1__verdict__descriptor, (int)verdict);
    return verdict ? pd_arena_strdup(arena, word.text) : "dropped";
}

static struct audit_entry entry_of(const struct egress_record *record, pd_arena *arena)
{
    const Paddock__V1__EgressLogEntry *entry = record->entry;
    pd_enum_word protocol = pd_enum_word_of(&paddock__v1__protocol__descriptor, entry->protocol);
    pd_audit_event *event = pd_audit_event_new(
        PD_AUDIT_KIND(EGRESS), entry->protocol ? pd_arena_strdup(arena, protocol.text) : "traffic",
        pd_timestamp_us(entry->time), arena);
    event->outcome = (char *)egress_outcome(entry->verdict, arena);
    event->sandbox_id = entry->sandbox_id;
    event->chain = (Paddock__V1__Chain *)record->chain;
    event->secrets = entry->secrets;
    event->n_secrets = entry->n_secrets;
    event->egress = (Paddock__V1__EgressLogEntry *)entry;
    return (struct audit_entry){record->tenant_id, event};
}

static int audit_records(pd_db_transaction *transaction, const struct egress_record *records,
                         size_t count, int64_t now_us, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct audit_entry *entries = pd_arena_array(&arena, count, sizeof *entries);
    for (size_t i = 0; i < count; i++)
        entries[i] = entry_of(&records[i], &arena);
    return audit_append_all(transaction, entries, count, now_us, err);
}

static void queue_totals(pd_db_transaction *transaction, const struct egress_record *records,
                         size_t count)
{
    uint64_t sent = 0, received = 0;
    for (size_t i = 0; i < count; i++) {
        sent += PD_MIN(records[i].entry->sent_bytes, MAX_ENTRY_TRAFFIC);
        received += PD_MIN(records[i].entry->received_bytes, MAX_ENTRY_TRAFFIC);
    }
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO egress_tenants AS t (tenant_id, last_position, sent_bytes,"
                       " received_bytes) VALUES ($1, 0, $2, $3) ON CONFLICT (tenant_id)"
                       " DO UPDATE SET sent_bytes = least(t.sent_bytes + $2, $4),"
                       " received_bytes = least(t.received_bytes + $3, $4) WHERE NOT t.erased",
                       pd_db_text(records->tenant_id), pd_db_int((int64_t)sent),
                       pd_db_int((int64_t)received), pd_db_int(MAX_TOTAL_TRAFFIC)));
}

struct appending {
    const struct egress_batch *batch;
    int64_t now_us;
};

static int append(pd_db_transaction *transaction, void *user, pd_error *err)
{
    const struct appending *work = user;
    const struct egress_batch *batch = work->batch;
    bool is_new;
    if (batch_claim(transaction, batch->host_id, batch->id, work->now_us, &is_new, err) < 0)
        return -1;
    if (!is_new)
        return 0;
    const struct egress_record *records = batch->records;
    for (size_t start = 0, end = 0; start < batch->count; start = end) {
        while (end < batch->count && strcmp(records[end].tenant_id, records[start].tenant_id) == 0)
            end++;
        queue_totals(transaction, records + start, end - start);
    }
    return audit_records(transaction, records, batch->count, work->now_us, err);
}

int egress_table_append(pd_db *db, const struct egress_batch *batch, int64_t now_us, pd_error *err)
{
    if (batch->count == 0)
        return 0;
    qsort(batch->records, batch->count, sizeof *batch->records, by_tenant_and_time);
    return pd_db_transact(db, append, &(struct appending){batch, now_us}, err);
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

int egress_erase(pd_db *db, const char *tenant_id, pd_error *err)
{
    if (pd_db_run(db,
                  PD_SQL("INSERT INTO egress_tenants VALUES ($1, 0, true)"
                         " ON CONFLICT (tenant_id) DO UPDATE SET erased = true",
                         pd_db_text(tenant_id)),
                  NULL, NULL, err) < 0)
        return -1;
    return audit_erase(db, tenant_id, err);
}

struct adoption {
    int64_t now_us;
    size_t found;
};

static int adopt_some(pd_db_transaction *transaction, void *user, pd_error *err)
{
    struct adoption *work = user;
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("WITH moved AS (DELETE FROM egress_log WHERE (tenant_id, position) IN"
                           " (SELECT tenant_id, position FROM egress_log ORDER BY 1, 2 LIMIT $1)"
                           " RETURNING *) SELECT tenant_id, entry FROM moved ORDER BY position",
                           pd_db_int(ADOPTION_STEP)),
                    &arena, &rows, err) < 0)
        return -1;
    work->found = rows.count;
    struct egress_record *records = pd_arena_array(&arena, rows.count, sizeof *records);
    for (struct egress_record *record = records; record < records + rows.count; record++) {
        record->tenant_id = pd_db_next_text(&rows);
        size_t length;
        const void *bytes = pd_db_next_bytes(&rows, &length);
        if (pd_message_decode(&paddock__v1__egress_log_entry__descriptor, bytes, length, &arena,
                              &record->entry, err) < 0)
            return -1;
    }
    return audit_records(transaction, records, rows.count, work->now_us, err);
}

int egress_table_adopt(pd_db *db, int64_t now_us, const atomic_bool *stop, pd_error *err)
{
    if (pd_db_run(
            db,
            PD_SQL_PLAIN("INSERT INTO audit_tenants (tenant_id, erased) SELECT tenant_id, true"
                         " FROM egress_tenants WHERE erased EXCEPT SELECT tenant_id, erased"
                         " FROM audit_tenants ON CONFLICT (tenant_id) DO UPDATE SET erased = true"),
            NULL, NULL, err) < 0)
        return -1;
    for (struct adoption work = {now_us, ADOPTION_STEP}; work.found == ADOPTION_STEP && !*stop;)
        if (pd_db_transact(db, adopt_some, &work, err) < 0)
            return -1;
    return 0;
}
