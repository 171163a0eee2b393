#include "services/governor/approvals/table.h"

#include "common/base/reason.h"
#include "common/db/array.h"
#include "common/message/message.h"
#include "common/message/time.h"

#define BODY_START_SIZE (4 * PD_KIB)
#define MAX_PAGE_BYTES (3 * PD_MIB)

#define SELECT_ROW "SELECT tenant_id, token, hold_time, summary FROM approvals WHERE id = $1"

static record_label piece_label(const char *id, uint64_t index, pd_arena *arena)
{
    return (record_label){pd_arena_format(arena, "piece %ju", (uintmax_t)index), id};
}

static int open_message(ProtobufCBinaryData envelope, const record_key *key, record_label label,
                        const ProtobufCMessageDescriptor *type, pd_arena *arena, void *message,
                        pd_error *err)
{
    ProtobufCBinaryData bytes;
    if (record_open(key, label, envelope, &bytes, arena, err) < 0)
        return -1;
    return pd_message_decode(type, bytes.data, bytes.len, arena, message, err);
}

static int open_summary(ProtobufCBinaryData envelope, const record_key *key, const char *id,
                        pd_arena *arena, approval **summary, pd_error *err)
{
    return open_message(envelope, key, (record_label){"summary", id},
                        &paddock__v1__approval__descriptor, arena, summary, err);
}

static pd_db_value sealed(const struct approval_row *row, const char *column,
                          const ProtobufCMessage *message, pd_arena *arena)
{
    pd_autobuffer pd_buffer bytes = {0};
    pd_message_encode(message, &bytes);
    return record_seal(row->key, (record_label){column, row->summary->id},
                       (ProtobufCBinaryData){bytes.length, (uint8_t *)bytes.data}, arena);
}

int approvals_fail_missing(const char *id, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_APPROVAL_NOT_FOUND,
                          "there is no approval '%.64s'", id);
}

static int read_row(pd_db_rows *rows, tenant_keys *keys, const char *id, struct approval_row *row,
                    pd_arena *arena, pd_error *err)
{
    if (rows->count == 0)
        return approvals_fail_missing(id, err);
    row->tenant_id = pd_db_next_text(rows);
    row->token = record_next_bytes(rows);
    row->hold_us = pd_db_next_time(rows);
    if (!(row->key = tenant_keys_get(keys, row->tenant_id, arena, err)))
        return -1;
    return open_summary(record_next_bytes(rows), row->key, id, arena, &row->summary, err);
}

int approvals_peek(pd_db *db, tenant_keys *keys, const char *id, struct approval_row *row,
                   pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db, PD_SQL(SELECT_ROW, pd_db_text(id)), arena, &rows, err) < 0)
        return -1;
    return read_row(&rows, keys, id, row, arena, err);
}

int approvals_lock(pd_db_transaction *transaction, tenant_keys *keys, const char *id,
                   struct approval_row *row, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction, PD_SQL(SELECT_ROW " FOR NO KEY UPDATE", pd_db_text(id)), arena,
                    &rows, err) < 0)
        return -1;
    return read_row(&rows, keys, id, row, arena, err);
}

approval *approvals_detail(pd_db_transaction *transaction, const struct approval_row *row,
                           pd_arena *arena, pd_error *err)
{
    const char *id = row->summary->id;
    approval *whole = pd_message_copy(arena, &row->summary->base);
    pd_db_rows rows;
    Paddock__V1__HeldRequest *headers;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT headers, data FROM approvals"
                           " JOIN approval_pieces ON approval_id = id AND index = 0 WHERE id = $1",
                           pd_db_text(id)),
                    arena, &rows, err) < 0 ||
        (rows.count == 0 && approvals_fail_missing(id, err) < 0) ||
        open_message(record_next_bytes(&rows), row->key, (record_label){"head", id},
                     &paddock__v1__held_request__descriptor, arena, &headers, err) < 0 ||
        record_open(row->key, piece_label(id, 0, arena), record_next_bytes(&rows),
                    &whole->body_start, arena, err) < 0)
        return NULL;
    whole->body_start.len = PD_MIN(whole->body_start.len, BODY_START_SIZE);
    if (whole->subject_case == PADDOCK__V1__APPROVAL__SUBJECT_REQUEST) {
        whole->request->headers = headers->headers;
        whole->request->n_headers = headers->n_headers;
    }
    return whole;
}

int approvals_lock_tenant(pd_db_transaction *transaction, const char *tenant_id, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("INSERT INTO approval_tenants VALUES ($1) ON CONFLICT (tenant_id)"
                           " DO UPDATE SET erased = approval_tenants.erased RETURNING erased",
                           pd_db_text(tenant_id)),
                    &arena, &rows, err) < 0)
        return -1;
    return pd_db_next_bool(&rows) ? pd_fail(err, PD_NOT_FOUND, "the tenant has been deleted") : 0;
}

int approvals_measure(pd_db_transaction *transaction, const struct approval_row *row,
                      int64_t since_us, struct approval_load *load, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("SELECT EXISTS (SELECT FROM approvals WHERE id = $4),"
                           " count(*), sum(body_size)::bigint,"
                           " count(*) FILTER (WHERE sandbox_id = $2),"
                           " (SELECT count(*) FROM approvals"
                           "  WHERE tenant_id = $1 AND sandbox_id = $2 AND create_time > $3)"
                           " FROM approvals WHERE tenant_id = $1 AND hold_time IS NOT NULL",
                           pd_db_text(row->tenant_id), pd_db_text(row->summary->sandbox_id),
                           pd_db_time(since_us), pd_db_text(row->summary->id)),
                    &arena, &rows, err) < 0)
        return -1;
    load->has_id = pd_db_next_bool(&rows);
    load->tenant_open = pd_db_next_int(&rows);
    load->tenant_open_bytes = pd_db_next_int(&rows);
    load->sandbox_open = pd_db_next_int(&rows);
    load->sandbox_recent = pd_db_next_int(&rows);
    return 0;
}

/* The values $1 to $8 of both statements below. */
#define CHANGING_VALUES(row, arena)                                                                \
    pd_db_text((row)->summary->id), pd_db_int((row)->summary->state),                              \
        pd_db_int((int64_t)(row)->summary->body_size),                                             \
        pd_db_time(pd_timestamp_us((row)->summary->create_time)),                                  \
        pd_db_time(pd_timestamp_us((row)->summary->expire_time)),                                  \
        pd_db_time(pd_timestamp_us((row)->summary->end_time)),                                     \
        pd_db_time(course_is_open((row)->summary) ? (row)->hold_us : 0),                           \
        sealed(row, "summary", &(row)->summary->base, arena)

void approvals_add(pd_db_transaction *transaction, const struct approval_row *row,
                   const Paddock__V1__HeldRequest *request)
{
    pd_autoarena pd_arena arena = {0};
    Paddock__V1__HeldRequest headers = PADDOCK__V1__HELD_REQUEST__INIT;
    if (request) {
        headers.headers = request->headers;
        headers.n_headers = request->n_headers;
    }
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO approvals (id, state, body_size, create_time, expire_time,"
                       " end_time, hold_time, summary, tenant_id, token, sandbox_id, owner,"
                       " headers) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)",
                       CHANGING_VALUES(row, &arena), pd_db_text(row->tenant_id),
                       pd_db_bytes(row->token.data, row->token.len),
                       pd_db_text(row->summary->sandbox_id), pd_db_text(row->summary->owner),
                       sealed(row, "head", &headers.base, &arena)));
}

void approvals_save(pd_db_transaction *transaction, const struct approval_row *row)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_queue(transaction,
                PD_SQL("UPDATE approvals SET state = $2, body_size = $3, create_time = $4,"
                       " expire_time = $5, end_time = $6, hold_time = $7, summary = $8"
                       " WHERE id = $1",
                       CHANGING_VALUES(row, &arena)));
    if (!course_is_open(row->summary))
        pd_db_queue(transaction,
                    PD_SQL("DELETE FROM approval_pieces WHERE approval_id = $1 AND index > 0",
                           pd_db_text(row->summary->id)));
}

void approvals_add_piece(pd_db_transaction *transaction, const struct approval_row *row,
                         uint32_t index, ProtobufCBinaryData data)
{
    pd_autoarena pd_arena arena = {0};
    const char *id = row->summary->id;
    pd_db_queue(transaction,
                PD_SQL("INSERT INTO approval_pieces VALUES ($1, $2, $3)", pd_db_text(id),
                       pd_db_int(index),
                       record_seal(row->key, piece_label(id, index, &arena), data, &arena)));
}

void approvals_remove(pd_db_transaction *transaction, const char *id)
{
    pd_db_queue(transaction, PD_SQL("DELETE FROM approvals WHERE id = $1", pd_db_text(id)));
}

int approvals_read_piece(pd_db *db, const struct approval_row *row, uint64_t index,
                         ProtobufCBinaryData *data, pd_arena *arena, pd_error *err)
{
    const char *id = row->summary->id;
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT data FROM approval_pieces WHERE approval_id = $1 AND index = $2",
                         pd_db_text(id), pd_db_int((int64_t)index)),
                  arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return pd_fail_reason(err, PD_FAILED_PRECONDITION, PD_REASON_APPROVAL_BODY_ERASED,
                              "approval %s has ended, and only the first %zu KiB of its body are "
                              "kept",
                              id, PD_HELD_PIECE_SIZE / PD_KIB);
    return record_open(row->key, piece_label(id, index, arena), record_next_bytes(&rows), data,
                       arena, err);
}

int approvals_find_waiting(pd_db *db, char *const *sandbox_ids, size_t count, int64_t since_us,
                           pd_db_rows *found, pd_arena *arena, pd_error *err)
{
    return pd_db_run(db,
                     PD_SQL("SELECT DISTINCT sandbox_id FROM approvals WHERE sandbox_id = ANY ($1)"
                            " AND (end_time IS NULL OR end_time > $2)",
                            pd_db_texts(sandbox_ids, count, arena), pd_db_time(since_us)),
                     arena, found, err);
}

/* One more than the page has room for comes as a null. */
static const char list_sql[] =
    "SELECT CASE WHEN row_number() OVER so_far <= $7"
    "  AND sum(octet_length(summary)) OVER so_far <= $8 THEN summary END, id"
    " FROM (SELECT id, create_time, summary FROM approvals"
    "  WHERE tenant_id = $1 AND $2 IN ('', sandbox_id) AND ($3 IS NULL OR owner IN ('', $3))"
    "  AND state <> 0 AND $4 IN (0, state) AND ($6 IS NULL OR (create_time, id) < ($5, $6))"
    "  ORDER BY create_time DESC, id DESC LIMIT $7 + 1) page"
    " WINDOW so_far AS (ORDER BY create_time DESC, id DESC) ORDER BY create_time DESC, id DESC";

int approvals_list(pd_db *db, tenant_keys *keys, const struct approval_query *query,
                   Paddock__V1__ListApprovalsResponse *page, pd_arena *arena, pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL(list_sql, pd_db_text(query->tenant_id), pd_db_text(query->sandbox_id),
                         pd_db_text(query->user), pd_db_int(query->state),
                         pd_db_time(query->page.after_time), pd_db_text(query->page.after_name),
                         pd_db_int((int64_t)query->page.size), pd_db_int(MAX_PAGE_BYTES)),
                  arena, &rows, err) < 0)
        return -1;
    const record_key *key = NULL;
    if (rows.count > 0 && !(key = tenant_keys_get(keys, query->tenant_id, arena, err)))
        return -1;
    page->approvals = pd_arena_array(arena, rows.count, sizeof *page->approvals);
    while (page->n_approvals < rows.count && !rows.next->null) {
        ProtobufCBinaryData summary = record_next_bytes(&rows);
        if (open_summary(summary, key, pd_db_next_text(&rows), arena,
                         &page->approvals[page->n_approvals++], err) < 0)
            return -1;
    }
    if (page->n_approvals < rows.count) {
        const approval *last = page->approvals[page->n_approvals - 1];
        page->next_page_token = pd_page_token(pd_timestamp_us(last->create_time), last->id, arena);
    }
    return 0;
}
