#include "services/governor/audit/append.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/metrics.h"
#include "common/base/random.h"
#include "common/base/text.h"
#include "common/db/array.h"
#include "common/message/enum.h"
#include "common/message/time.h"

enum { SALT_BYTES = 16 };
enum { KIND, SANDBOX, DIGEST, HASH, SALT, EVENT, START, ACTION, OUTCOME, ACTORS, SECRET, COLUMNS };

static pd_metric appended = {
    "paddock_audit_records_total", PD_COUNTER, "Records added to audit logs.", {"kind"}};

struct appending {
    const char *tenant_id;
    const char *arrive_time;
    pd_audit_mark end;
    pd_db_value *columns[COLUMNS];
    size_t count;
    int64_t egress_count;
    pd_arena *arena;
};

static int lock_end(pd_db_transaction *transaction, struct appending *work, bool *erased,
                    pd_error *err)
{
    pd_db_rows rows;
    if (pd_db_query(transaction,
                    PD_SQL("INSERT INTO audit_tenants AS t (tenant_id) VALUES ($1)"
                           " ON CONFLICT (tenant_id) DO UPDATE SET erased = t.erased"
                           " RETURNING last_position, last_hash, erased",
                           pd_db_text(work->tenant_id)),
                    work->arena, &rows, err) < 0)
        return -1;
    work->end.position = pd_db_next_int(&rows);
    work->end.hash = pd_audit_hash_of_text(pd_db_next_text(&rows));
    if (work->end.position == 0)
        work->end = pd_audit_origin(work->tenant_id);
    *erased = pd_db_next_bool(&rows);
    return 0;
}

static const char *actors_of(const pd_audit_event *event, pd_arena *arena)
{
    pd_autobuffer pd_buffer text = {0};
    pd_buffer_printf(&text, "\n%s\n%s\n", event->sandbox_id, event->key_id);
    for (size_t i = 0; event->chain && i < event->chain->n_links; i++)
        pd_buffer_printf(&text, "%s\n", event->chain->links[i]->id);
    return pd_arena_strdup(arena, pd_buffer_text(&text));
}

static const char *new_salt(pd_arena *arena)
{
    uint8_t bytes[SALT_BYTES];
    char *salt = pd_arena_alloc(arena, 2 * sizeof bytes + 1);
    pd_random_bytes(bytes, sizeof bytes);
    pd_hex_encode(salt, bytes, sizeof bytes);
    return salt;
}

static void add_row(struct appending *work, const pd_audit_event *event)
{
    pd_arena *arena = work->arena;
    pd_auto(json_t) json_t *value = pd_json_from_message(&event->base, 0);
    pd_autobuffer pd_buffer canonical = {0};
    pd_audit_canonicalize(value, &canonical);
    const char *salt = new_salt(arena);
    pd_enum_word kind = pd_enum_word_of(&paddock__v1__audit_kind__descriptor, (int)event->kind);
    pd_audit_link link = {++work->end.position, work->arrive_time,
                          pd_arena_strdup(arena, kind.text), event->sandbox_id,
                          pd_arena_strdup(arena, pd_audit_digest(salt, &canonical).text)};
    work->end.hash = pd_audit_link_hash(&work->end.hash, &link);
    const pd_db_value row[COLUMNS] = {
        [KIND] = pd_db_text(link.kind),
        [SANDBOX] = pd_db_text(link.sandbox_id),
        [DIGEST] = pd_db_text(link.digest),
        [HASH] = pd_db_text(pd_arena_strdup(arena, work->end.hash.text)),
        [SALT] = pd_db_text(salt),
        [EVENT] = pd_db_text(pd_arena_strdup(arena, pd_buffer_text(&canonical))),
        [START] = pd_db_time(pd_timestamp_us(event->time)),
        [ACTION] = pd_db_text(event->action),
        [OUTCOME] = pd_db_text(event->outcome),
        [ACTORS] = pd_db_text(actors_of(event, arena)),
        [SECRET] = pd_db_bool(event->n_secrets > 0),
    };
    for (size_t i = 0; i < COLUMNS; i++)
        work->columns[i][work->count] = row[i];
    work->count++;
    work->egress_count += event->kind == PD_AUDIT_KIND(EGRESS);
    pd_metric_add(&appended, PD_LABELS(kind.text), 1);
}

static void queue_rows(pd_db_transaction *transaction, const struct appending *work, int64_t now_us)
{
    pd_db_value all[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++)
        all[i] = pd_db_array(work->columns[i], work->count, work->arena);
    pd_db_queue(
        transaction,
        PD_SQL(
            "WITH head AS (UPDATE audit_tenants SET last_position = $2, last_hash = $3,"
            " egress_count = egress_count + $5, other_count = other_count + $4 - $5"
            " WHERE tenant_id = $1)"
            " INSERT INTO audit_records (kind, sandbox_id, digest, hash, salt, event,"
            " start_time, action, outcome, actors, uses_secret, position, tenant_id, arrive_time)"
            " SELECT *, $1, $6 FROM ROWS FROM (unnest($7), unnest($8), unnest($9), unnest($10),"
            " unnest($11), unnest($12), unnest($13), unnest($14), unnest($15), unnest($16),"
            " unnest($17), generate_series($2 - $4 + 1, $2))",
            pd_db_text(work->tenant_id), pd_db_int(work->end.position),
            pd_db_text(work->end.hash.text), pd_db_int((int64_t)work->count),
            pd_db_int(work->egress_count), pd_db_time(now_us), all[KIND], all[SANDBOX], all[DIGEST],
            all[HASH], all[SALT], all[EVENT], all[START], all[ACTION], all[OUTCOME], all[ACTORS],
            all[SECRET]));
}

int audit_append(pd_db_transaction *transaction, const char *tenant_id,
                 pd_audit_event *const *events, size_t count, int64_t now_us, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    struct appending work = {tenant_id, pd_audit_time(now_us, &arena), .arena = &arena};
    bool erased = false;
    if (count > 0 && lock_end(transaction, &work, &erased, err) < 0)
        return -1;
    if (count == 0 || erased)
        return 0;
    for (size_t i = 0; i < COLUMNS; i++)
        work.columns[i] = pd_arena_array(&arena, count, sizeof(pd_db_value));
    for (size_t i = 0; i < count; i++)
        add_row(&work, events[i]);
    queue_rows(transaction, &work, now_us);
    return 0;
}

/* Writers that lock tenants in one order cannot deadlock. */
static int by_tenant(const void *left, const void *right)
{
    const struct audit_entry *a = *(const struct audit_entry *const *)left;
    const struct audit_entry *b = *(const struct audit_entry *const *)right;
    int order = strcmp(a->tenant_id, b->tenant_id);
    return order ? order : (a > b) - (a < b);
}

int audit_append_all(pd_db_transaction *transaction, const struct audit_entry *entries,
                     size_t count, int64_t now_us, pd_error *err)
{
    pd_autoarena pd_arena arena = {0};
    const struct audit_entry **sorted = pd_arena_array(&arena, count, sizeof(void *));
    pd_audit_event **events = pd_arena_array(&arena, count, sizeof(void *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = &entries[i];
    qsort(sorted, count, sizeof(void *), by_tenant);
    for (size_t start = 0, end = 0; start < count; start = end) {
        const char *tenant_id = sorted[start]->tenant_id;
        for (; end < count && pd_text_equal(sorted[end]->tenant_id, tenant_id); end++)
            events[end] = sorted[end]->event;
        if (audit_append(transaction, tenant_id, events + start, end - start, now_us, err) < 0)
            return -1;
    }
    return 0;
}
