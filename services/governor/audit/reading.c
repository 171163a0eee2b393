#include "services/governor/audit/reading.h"

#include <inttypes.h>
#include <string.h>

#include "common/base/reason.h"
#include "common/base/text.h"
#include "common/call/page.h"
#include "common/message/enum.h"
#include "common/message/message.h"
#include "common/message/time.h"

/* With a last event of the most bytes and of the shortest fields, a page still fits a message. */
enum { PAGE_BYTES = 2 << 20, PAGE_FIELDS = 100000, WINDOW = 200000 };

/* The positions to look at: above the first, and up to the second. */
struct range {
    int64_t above, up_to;
};

int audit_read_end(pd_db *db, const char *tenant_id, pd_audit_mark *end, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows;
    if (pd_db_run(db,
                  PD_SQL("SELECT last_position, last_hash FROM audit_tenants"
                         " WHERE tenant_id = $1 AND last_position > 0 AND NOT erased",
                         pd_db_text(tenant_id)),
                  &arena, &rows, err) < 0)
        return -1;
    *end = pd_audit_origin(tenant_id);
    if (rows.count) {
        end->position = pd_db_next_int(&rows);
        end->hash = pd_audit_hash_of_text(pd_db_next_text(&rows));
    }
    return 0;
}

static pd_db_value text_of(const char *filter)
{
    return pd_db_text(filter ? filter : "");
}

/* Each index gets a statement of its own, since one plan serves all uses of a statement. */
#define IN_RANGE(sandbox)                                                                          \
    " FROM audit_records WHERE tenant_id = $1 AND position > $3 AND position <= $4 AND " sandbox
#define BOTH_INDEXES(statement)                                                                    \
    {                                                                                              \
        {statement("$2 = ''", "ASC"), statement("$2 = ''", "DESC")},                               \
            {statement("sandbox_id = $2", "ASC"), statement("sandbox_id = $2", "DESC")},           \
    }
#define SELECT_EDGE(sandbox, direction)                                                            \
    "SELECT position" IN_RANGE(sandbox) " ORDER BY position " direction " LIMIT 1"
#define PASSES_FILTERS                                                                             \
    " AND kind <> 'expired' AND ($5 = '' OR strpos($5, ' ' || kind || ' ') > 0"                    \
    " OR uses_secret AND strpos($5, ' secret_use ') > 0)"                                          \
    " AND ($6 = '' OR lower(action) = lower($6)) AND ($7 = '' OR outcome = lower($7))"             \
    " AND ($8 = '' OR strpos(actors, E'\\n' || $8 || E'\\n') > 0)"                                 \
    " AND ($9 IS NULL OR start_time >= $9) AND ($10 IS NULL OR start_time < $10)"                  \
    " AND NOT ($11 AND event IS NULL)"
#define MATCHES(sandbox) IN_RANGE(sandbox) PASSES_FILTERS
#define PAGE_OF(matches, direction)                                                                \
    "SELECT position, arrive_time, kind, sandbox_id, CASE WHEN sum(octet_length(event))"           \
    " OVER (ORDER BY position " direction ") <= $13 THEN event END, event IS NULL"                 \
    " FROM (SELECT *" matches " ORDER BY position " direction " LIMIT $12) page"                   \
    " ORDER BY position " direction
#define SELECT_PAGE(sandbox, direction) PAGE_OF(MATCHES(sandbox), direction)

/* Narrows a long range to a window that starts at its first record. */
static int narrow(pd_db *db, const struct audit_query *query, struct range *range, pd_error *err)
{
    static const char *const statements[2][2] = BOTH_INDEXES(SELECT_EDGE);
    pd_autoarena pd_arena arena = {0};
    pd_db_rows rows = {0};
    if (range->up_to - range->above > WINDOW &&
        pd_db_run(db,
                  PD_SQL(statements[!pd_text_empty(query->sandbox_id)][query->newest_first],
                         pd_db_text(query->tenant_id), text_of(query->sandbox_id),
                         pd_db_int(range->above), pd_db_int(range->up_to)),
                  &arena, &rows, err) < 0)
        return -1;
    if (rows.count == 0)
        return 0;
    int64_t edge = pd_db_next_int(&rows);
    if (query->newest_first)
        range->above = PD_MAX(range->above, edge - WINDOW);
    else
        range->up_to = PD_MIN(range->up_to, edge + WINDOW - 1);
    return 0;
}

static const char *kinds_text(unsigned kinds, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    for (int kind = 0; kinds; kind++, kinds >>= 1)
        if (kinds & 1)
            pd_buffer_printf(&text, " %s ",
                             pd_enum_word_of(&paddock__v1__audit_kind__descriptor, kind).text);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static int select_page(pd_db *db, const struct audit_query *query, struct range range,
                       pd_arena *arena, pd_db_rows *rows, pd_error *err)
{
    static const char *const statements[2][2] = BOTH_INDEXES(SELECT_PAGE);
    return pd_db_run(db,
                     PD_SQL(statements[!pd_text_empty(query->sandbox_id)][query->newest_first],
                            pd_db_text(query->tenant_id), text_of(query->sandbox_id),
                            pd_db_int(range.above), pd_db_int(range.up_to),
                            pd_db_text(kinds_text(query->kinds, arena)), text_of(query->action),
                            text_of(query->outcome), text_of(query->actor),
                            pd_db_time(query->start_us), pd_db_time(query->end_us),
                            pd_db_bool(query->skip_purged), pd_db_int((int64_t)query->size + 1),
                            pd_db_int(PAGE_BYTES)),
                     arena, rows, err);
}

/* Leaves the record without an event if the page has no room for that. */
static int read_record(pd_db_rows *rows, Paddock__V1__AuditRecord *record, pd_arena *arena,
                       pd_error *err)
{
    record->position = (uint64_t)pd_db_next_int(rows);
    record->arrive_time = pd_timestamp_new(arena, pd_db_next_time(rows));
    const char *kind = pd_db_next_text(rows);
    char *sandbox_id = pd_db_next_text(rows);
    const char *event = pd_db_next_text(rows);
    record->purged = pd_db_next_bool(rows);
    if (record->purged) {
        record->event = pd_message_new(arena, &paddock__v1__audit_event__descriptor);
        record->event->kind = pd_audit_kind_parse(kind);
        record->event->sandbox_id = sandbox_id;
    }
    if (event && pd_json_decode(&paddock__v1__audit_event__descriptor, event, strlen(event),
                                PD_JSON_IGNORE_UNKNOWN, arena, &record->event, NULL) < 0)
        return pd_fail(err, PD_DATA_LOSS, "record %" PRIu64 " of the audit log is damaged",
                       record->position);
    return 0;
}

static size_t repeated_fields(const pd_audit_event *event)
{
    return event->n_argv + 2 * event->n_secrets + 3 * event->n_details +
           (event->chain ? 5 * event->chain->n_links : 0);
}

static int fill_page(pd_db_rows *rows, size_t size, struct audit_page *page, pd_arena *arena,
                     pd_error *err)
{
    page->records = pd_arena_array(arena, rows->count, sizeof(void *));
    for (size_t fields = 0; page->count < PD_MIN(rows->count, size) && fields < PAGE_FIELDS;) {
        Paddock__V1__AuditRecord *record =
            pd_message_new(arena, &paddock__v1__audit_record__descriptor);
        if (read_record(rows, record, arena, err) < 0)
            return -1;
        if (!record->event)
            break;
        fields += repeated_fields(record->event);
        page->records[page->count++] = record;
        page->reached = (int64_t)record->position;
    }
    return 0;
}

static struct range range_of(const struct audit_query *query, int64_t last_position)
{
    struct range range = {query->newest_first ? 0 : query->after, last_position};
    if (query->newest_first && query->after)
        range.up_to = PD_MIN(range.up_to, query->after - 1);
    if (query->position)
        range = (struct range){PD_MAX(range.above, query->position - 1),
                               PD_MIN(range.up_to, query->position)};
    return range;
}

int audit_read(pd_db *db, const struct audit_query *query, struct audit_page *page, pd_arena *arena,
               pd_error *err)
{
    pd_audit_mark end;
    if (audit_read_end(db, query->tenant_id, &end, err) < 0)
        return -1;
    *page = (struct audit_page){.last_position = end.position};
    struct range whole = range_of(query, end.position), window = whole;
    pd_db_rows rows;
    if (narrow(db, query, &window, err) < 0 ||
        select_page(db, query, window, arena, &rows, err) < 0 ||
        fill_page(&rows, query->size, page, arena, err) < 0)
        return -1;
    page->has_more = page->count < rows.count;
    if (page->has_more)
        return 0;
    page->has_more = window.above != whole.above || window.up_to != whole.up_to;
    page->reached = query->newest_first ? window.above + 1 : PD_MAX(window.up_to, query->after);
    return 0;
}

int audit_fail_not_found(uint64_t position, pd_error *err)
{
    return pd_fail_reason(err, PD_NOT_FOUND, PD_REASON_AUDIT_RECORD_NOT_FOUND,
                          "the audit log has no record %" PRIu64 "; it may have expired", position);
}

Paddock__V1__AuditRecord *audit_find(pd_db *db, const char *tenant_id, uint64_t position,
                                     pd_arena *arena, pd_error *err)
{
    struct audit_query query = {tenant_id, .position = (int64_t)position, .size = 1};
    struct audit_page page = {0};
    if (query.position > 0 && audit_read(db, &query, &page, arena, err) < 0)
        return NULL;
    if (page.count == 0)
        audit_fail_not_found(position, err);
    return page.count ? page.records[0] : NULL;
}

static const char *direction(bool newest_first)
{
    return newest_first ? "before" : "after";
}

int audit_query_page(struct audit_query *query, uint32_t size, const char *token, pd_error *err)
{
    pd_page page;
    if (pd_page_parse(size, token, &page, err) < 0)
        return -1;
    if (page.after_name && !pd_text_equal(page.after_name, direction(query->newest_first)))
        return pd_fail(err, PD_INVALID_ARGUMENT,
                       "page_token is from another list; keep newest_first as it was");
    query->after = page.after_time;
    query->size = page.size;
    return 0;
}

char *audit_page_token(int64_t reached, bool newest_first, pd_arena *arena)
{
    return pd_page_token(reached, direction(newest_first), arena);
}
